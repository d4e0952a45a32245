// Bandwidth between hosts. In a large job a tile stands for a block of pairs and takes the colour
// of the slowest, so that one slow pair stays large enough to see and to point at.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/numbers.h"
#include "report/html/sections.h"

enum {
    MAX_TILES = 128,
    FEWEST_PAIRS = 3,
    MAX_PAIRS = 10,
    WIDTH = 880,
    LARGEST_MAP = 640,
    LARGEST_TILE = 48
};
enum { LEFT = 130, LINE = 13, LONGEST_NAME = 18, SLOW_SHADES = 4, UNMEASURED = -1 };

// Where each shade ends, as a share of the median.
static const double shade_ends[] = {0.25, 0.5, 0.7, 0.85, 0.95, 1.05, 1.5, INFINITY};

struct map {
    const struct matrix *matrix;
    size_t *order; // of the cells, slowest first
    size_t measured;
    double median;
    size_t side, cells_per_tile;
    size_t *tiles; // the slowest cell of each, or SIZE_MAX
    int step, top; // a tile's side and the map's upper edge, in pixels
};

static double cell_score(const void *cells, size_t index)
{
    return ((const float *)cells)[index];
}

static size_t tile_of(const struct map *map, size_t cell)
{
    size_t side = map->matrix->side, each = map->cells_per_tile;
    return cell / side / each * map->side + cell % side / each;
}

static struct map map_new(const struct matrix *matrix)
{
    size_t cells = matrix->side * matrix->side, longest = 0;
    struct map map = {.matrix = matrix, .order = ranking(matrix->cells, cells, cell_score)};
    while (map.measured < cells && isfinite(matrix->cells[map.order[map.measured]]))
        map.measured++;
    map.median = matrix->cells[map.order[map.measured / 2]];
    map.cells_per_tile = (matrix->side + MAX_TILES - 1) / MAX_TILES;
    map.side = (matrix->side + map.cells_per_tile - 1) / map.cells_per_tile;
    map.step = (int)min_size(LARGEST_MAP / map.side, LARGEST_TILE);
    for (size_t i = 0; i < matrix->host_count; i++)
        longest = max_size(longest, strnlen(matrix->hosts[i], LONGEST_NAME));
    map.top = 30 + 6 * (int)longest;
    map.tiles = NEW(size_t, map.side * map.side);
    memset(map.tiles, 0xff, map.side * map.side * sizeof *map.tiles);
    for (size_t i = map.measured; i-- > 0;)
        map.tiles[tile_of(&map, map.order[i])] = map.order[i];
    return map;
}

static int shade_of(const struct map *map, size_t cell)
{
    if (cell == SIZE_MAX)
        return UNMEASURED;
    int shade = 0;
    while (map->matrix->cells[cell] >= shade_ends[shade] * map->median &&
           shade + 1 < (int)COUNT_OF(shade_ends))
        shade++;
    return shade;
}

// The host or hosts of a row or column of the matrix, with the switch. Free it.
static char *line_name(const struct matrix *matrix, size_t line)
{
    size_t first = line * matrix->hosts_per_cell;
    size_t last = min_size(first + matrix->hosts_per_cell, matrix->host_count) - 1;
    char *name = text_format("%.64s", matrix->hosts[first]);
    if (last > first)
        text_append(&name, " to %.64s", matrix->hosts[last]);
    else if (matrix->switches && matrix->switches[first])
        text_append(&name, " (%.64s)", matrix->switches[first]);
    return name;
}

// For the script: "sender|receiver|value;" for each tile, and the names.
static void write_readings(FILE *out, const struct map *map)
{
    const struct matrix *matrix = map->matrix;
    fprintf(out, " data-grid=\"%d %d %d %zu\" data-tiles=\"", LEFT, map->top, map->step, map->side);
    for (size_t tile = 0; tile < map->side * map->side; tile++) {
        size_t cell = map->tiles[tile];
        if (cell != SIZE_MAX)
            fprintf(out, "%zu|%zu|%s", cell / matrix->side, cell % matrix->side,
                    quantity(UNIT_GBPS, matrix->cells[cell]).text);
        fputc(';', out);
    }
    fputs("\" data-names=\"", out);
    for (size_t line = 0; line < matrix->side; line++) {
        char *name = line_name(matrix, line);
        for (char *at = name; (at = strchr(at, '\n'));)
            *at = ' ';
        html_text(out, "%s\n", name);
        free(name);
    }
    fputc('"', out);
}

// One path a shade, in units of tiles.
static void write_tiles(FILE *out, const struct map *map)
{
    size_t side = map->side;
    fprintf(out, "<g class=tiles transform=\"translate(%d %d) scale(%d)\">", LEFT, map->top,
            map->step);
    for (int shade = 0; shade < (int)COUNT_OF(shade_ends); shade++) {
        fprintf(out, "<path class=shade%d d=\"", shade);
        for (size_t row = 0; row < side; row++)
            for (size_t from = 0, to = 0; from < side; from = ++to) {
                while (to < side && shade_of(map, map->tiles[row * side + to]) == shade)
                    to++;
                if (to > from)
                    fprintf(out, "M%zu %zuH%zuv1H%zuz", from, row, to, from);
            }
        fputs("\"/>", out);
    }
    fputs("</g>\n", out);
}

static double middle(const struct map *map, size_t line)
{
    return ((double)line + 0.5) * map->step;
}

// Large tiles have room for their values. Among small ones, rings point out the few slowest,
// unless enough are as slow to catch the eye anyway.
static void write_tile_marks(FILE *out, const struct map *map)
{
    for (size_t tile = 0; map->step >= 34 && tile < map->side * map->side; tile++) {
        size_t cell = map->tiles[tile];
        if (cell == SIZE_MAX)
            continue;
        double value = map->matrix->cells[cell] * (map->median < 0.1 ? 1e3 : 1);
        fprintf(out, "<text class=%s x=%.1f y=%.1f>%.*f</text>",
                shade_of(map, cell) < 3 ? "on-dark" : "on-light",
                LEFT + middle(map, tile % map->side), map->top + middle(map, tile / map->side) + 4,
                value < 10 ? 2 : value < 100, value);
    }
    for (size_t i = 0; map->step < 10 && i < MAX_PAIRS && map->side < map->measured; i++) {
        size_t tile = tile_of(map, map->order[i]);
        int shade = shade_of(map, map->order[i]);
        if (shade < SLOW_SHADES && shade < shade_of(map, map->order[map->side]))
            fprintf(out, "<circle class=ring cx=%.1f cy=%.1f r=9 />",
                    LEFT + middle(map, tile % map->side), map->top + middle(map, tile / map->side));
    }
}

// Long names tend to differ at their ends.
static void write_name(FILE *out, const char *name)
{
    size_t length = strlen(name);
    const char *tail = name + (length > LONGEST_NAME ? length - LONGEST_NAME + 1 : 0);
    while (tail > name && (*tail & 0xc0) == 0x80)
        tail++;
    html_text(out, "%s%s", tail > name ? "…" : "", tail);
    fputs("</text>", out);
}

static void write_hosts(FILE *out, const struct map *map)
{
    size_t every = map->step >= LINE ? 1 : map->step >= 8 ? 2 : 4;
    int extent = map->step * (int)map->side;
    for (size_t line = 0; line < map->side; line += every) {
        const char *name =
            map->matrix->hosts[line * map->cells_per_tile * map->matrix->hosts_per_cell];
        fprintf(out, "<text class=end x=%d y=%.1f>", LEFT - 6, map->top + middle(map, line) + 4);
        write_name(out, name);
        fprintf(out, "<text class=start transform=\"translate(%.1f %d) rotate(-60)\">",
                LEFT + middle(map, line) + 2, map->top - 6);
        write_name(out, name);
    }
    for (int at = map->step; map->step >= 10 && at < extent; at += map->step)
        fprintf(out, "<path class=seam d=\"M%d %dh%dM%d %dv%d\"/>", LEFT, map->top + at, extent,
                LEFT + at, map->top, extent);
    fprintf(out,
            "<text class=\"end role\" x=%d y=%d>sender ↓</text>"
            "<text class=\"start role\" x=%d y=12>receiver →</text>"
            "<path class=axis d=\"M%d %dh%dv%dh-%dz\"/>\n",
            LEFT - 6, map->top - 8, LEFT, LEFT, map->top, extent, extent, extent);
}

static const char *switch_of(const struct matrix *matrix, size_t host)
{
    return matrix->switches[host] ? matrix->switches[host] : "unknown";
}

// Lines and names that would crowd the ones before them are left out.
static void write_switches(FILE *out, const struct map *map)
{
    const struct matrix *matrix = map->matrix;
    double per_host = map->step / (double)(map->cells_per_tile * matrix->hosts_per_cell);
    double last_line = 0, last_name = -LINE;
    int extent = map->step * (int)map->side;
    for (size_t from = 0, to = 0; from < matrix->host_count; from = to) {
        while (to < matrix->host_count && !strcmp(switch_of(matrix, to), switch_of(matrix, from)))
            to++;
        double start = (double)from * per_host, centre = (double)(from + to) / 2 * per_host;
        if (start - last_line >= 10) {
            fprintf(out, "<path class=border d=\"M%d %.1fh%dM%.1f %dv%d\"/>", LEFT,
                    map->top + start, extent + 6, LEFT + start, map->top, extent);
            last_line = start;
        }
        if (centre - last_name >= LINE) {
            fprintf(out, "<text class=\"start role\" x=%d y=%.1f>", LEFT + extent + 8,
                    map->top + centre + 4);
            write_name(out, switch_of(matrix, from));
            last_name = centre;
        }
    }
}

static void write_scale(FILE *out, const struct map *map)
{
    fputs("<ul class=\"legend scale\">", out);
    for (size_t shade = 0; shade < COUNT_OF(shade_ends); shade++) {
        fprintf(out, "<li><svg viewBox=\"0 0 1 1\"><path class=shade%zu d=\"M0 0h1v1H0z\"/></svg>",
                shade);
        if (shade == 0)
            fprintf(out, "under %.0f%%", 100 * shade_ends[0]);
        else if (isinf(shade_ends[shade]))
            fputs("more", out);
        else
            fprintf(out, "%.0f–%.0f%%", 100 * shade_ends[shade - 1], 100 * shade_ends[shade]);
    }
    fprintf(out,
            "<li><svg viewBox=\"0 0 12 12\"><path class=axis d=\"M0 0h12v12H0zM0 6l6-6M0 12L12 0"
            "M6 12l6-6\"/></svg>not measured</ul><p class=note>Colours are shares of the median, "
            "%s.",
            quantity(UNIT_GBPS, map->median).text);
    size_t hosts = map->cells_per_tile * map->matrix->hosts_per_cell;
    if (hosts > 1)
        fprintf(out, " A tile shows the slowest pair of %zu senders and %zu receivers.", hosts,
                hosts);
    if (map->step >= 34)
        fprintf(out, " Numbers are %s.", map->median < 0.1 ? "MB/s" : "GB/s");
    fputs("</p>", out);
}

static void write_slowest(FILE *out, const struct map *map)
{
    const struct matrix *matrix = map->matrix;
    fputs("<div class=whole>", out);
    html_table(out, "Slowest pairs: sender|Receiver|>Bandwidth|>Of the median");
    for (size_t i = 0, shown = 0; i < map->measured && shown < MAX_PAIRS; i++) {
        size_t cell = map->order[i];
        size_t mirror = cell % matrix->side * matrix->side + cell / matrix->side;
        bool both_ways = mirror != cell && matrix->cells[mirror] == matrix->cells[cell];
        if (both_ways && mirror < cell)
            continue;
        if (shown++ >= FEWEST_PAIRS && shade_of(map, cell) > SLOW_SHADES)
            break;
        fputs("<tr>", out);
        html_taken(out, "td", line_name(matrix, cell / matrix->side));
        html_taken(out, "td", line_name(matrix, cell % matrix->side));
        html_element(out, "td class=number", "%s%s", both_ways ? "both ways, " : "",
                     quantity(UNIT_GBPS, matrix->cells[cell]).text);
        html_element(out, "td class=number", "%s%%",
                     quantity(UNIT_COUNT, round(100 * matrix->cells[cell] / map->median)).text);
    }
    fputs("</table></div>\n", out);
}

static void write_figure(FILE *out, const struct map *map)
{
    int extent = map->step * (int)map->side;
    fputs("<figure>", out);
    html_known(out, "figcaption", map->matrix->title);
    fprintf(out, "<svg class=map role=img viewBox=\"0 0 %d %d\"", WIDTH, map->top + extent + 4);
    write_readings(out, map);
    fputs("><path class=hatch d=\"", out);
    for (int at = 6; at < extent; at += 6) // shows through where nothing was measured
        fprintf(out, "M%d %dl%d-%dM%d %dl-%d %d", LEFT, map->top + at, at, at, LEFT + extent,
                map->top + extent - at, at, at);
    fprintf(out, "M%d %dl%d-%d\"/>", LEFT, map->top + extent, extent, extent);
    write_tiles(out, map);
    write_hosts(out, map);
    if (map->matrix->switches)
        write_switches(out, map);
    write_tile_marks(out, map);
    fputs("</svg>", out);
    write_scale(out, map);
    fputs("</figure>\n", out);
}

void write_heat_map(FILE *out, const struct matrix *matrix)
{
    if (!matrix || matrix->side == 0)
        return;
    struct map map = map_new(matrix);
    if (map.measured > 0) {
        fputs("<h2>Bandwidth between hosts</h2>", out);
        write_figure(out, &map);
        write_slowest(out, &map);
    }
    free(map.tiles);
    free(map.order);
}
