#include "modes/doctor/inventory_text.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/units.h"

enum { KINDS_SHOWN = 5, NAMES_WIDTH = 70 };

static double number(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

// Adds the field's value as `format` says, unless it is null.
static void add(char **text, const char *format, const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    if (json_is_string(value))
        text_append(text, format, json_string_value(value));
    else if (json_is_number(value))
        text_append(text, format, json_number_value(value));
}

static void add_pcie(char **text, const json_t *part)
{
    const json_t *link = json_object_get(part, "pcie");
    add(text, ", PCIe x%g", link, "width");
    if (number(link, "best_width") > number(link, "width"))
        add(text, " of x%g", link, "best_width");
    add(text, " at %g GT/s", link, "speed");
    if (number(link, "best_speed") > number(link, "speed"))
        add(text, " (up to %g GT/s)", link, "best_speed");
}

static void add_nic(char **text, const json_t *nic)
{
    add(text, "NIC   %g x ", nic, "count");
    text_append(text, "%s", json_is_true(json_object_get(nic, "virtual")) ? "virtual " : "");
    add(text, "%s", nic, "kind");
    add(text, " %s", nic, "state");
    add(text, ", %.4g Gb/s", nic, "gbps");
    add(text, " (%gX)", nic, "lanes");
    add(text, ", MTU %g", nic, "mtu");
    add(text, ", GID %g", nic, "gid_index");
    add(text, ", firmware %s", nic, "firmware");
    add_pcie(text, nic);
    text_append(text, "\n");
}

static void add_gpu(char **text, const json_t *gpu)
{
    add(text, "GPU   %g x ", gpu, "count");
    if (json_is_string(json_object_get(gpu, "model")))
        add(text, "%s", gpu, "model");
    else
        add(text, "NVIDIA device %s", gpu, "pci_id");
    add_pcie(text, gpu);
    add(text, ", %g NVLinks up", gpu, "nvlinks_up");
    add(text, ", %g ECC errors", gpu, "ecc_errors");
    add(text, ", nearest NIC: %s", gpu, "nearest_nic");
    text_append(text, "\n");
}

static void add_limit(char **text, const char *label, const json_t *kind, const char *key)
{
    struct label size = size_label((size_t)number(kind, key));
    text_append(text, ", %s %s", label, json_text_or(kind, key, size.text));
}

// Starts and ends with a newline, so that a whole line can be searched for.
static char *lines_of(const json_t *kind)
{
    const json_t *nics = json_object_get(kind, "nics"), *gpus = json_object_get(kind, "gpus");
    char *text = text_format("\n%s", json_array_size(nics) ? "" : "NIC   none\n");
    for (size_t i = 0; i < json_array_size(nics); i++)
        add_nic(&text, json_array_get(nics, i));
    for (size_t i = 0; i < json_array_size(gpus); i++)
        add_gpu(&text, json_array_get(gpus, i));
    if (json_array_size(gpus))
        text_append(&text, "GPU   driver %s, GPUDirect RDMA: %s\n",
                    json_text_or(kind, "driver", "none"), json_text_or(kind, "gpudirect", "none"));
    else
        text_append(&text, "GPU   none\n");
    text_append(&text, "host  first process may use %g of %g CPUs", number(kind, "own_cpus"),
                number(kind, "cpus"));
    add_limit(&text, "memlock", kind, "memlock");
    add_limit(&text, "/dev/shm", kind, "shm");
    text_append(&text, "\n");
    return text;
}

static void add_lines_not_in(char **text, char mark, const char *lines, const char *others)
{
    char *copy = text_format("%s", lines + 1), *rest = copy;
    for (char *line; (line = next_line(&rest)) && *line;) {
        char *whole = text_format("\n%s\n", line);
        if (!strstr(others, whole))
            text_append(text, "# %c %s\n", mark, line);
        free(whole);
    }
    free(copy);
}

char *inventory_text(const json_t *kinds)
{
    char *text = NULL, *usual = lines_of(json_array_get(kinds, 0));
    size_t count = json_array_size(kinds);
    for (size_t i = 0; i < count && i < KINDS_SHOWN; i++) {
        const json_t *kind = json_array_get(kinds, i);
        const char *names = json_text_or(kind, "hosts", "");
        size_t hosts = (size_t)number(kind, "count");
        char *lines = lines_of(kind);
        text_append(&text, "#\n# %zu host%s: %.*s%s\n", hosts, plural(hosts), NAMES_WIDTH, names,
                    strlen(names) > NAMES_WIDTH ? "..." : "");
        if (i > 0)
            add_lines_not_in(&text, '-', usual, lines);
        add_lines_not_in(&text, i ? '+' : ' ', lines, i ? usual : "");
        free(lines);
    }
    if (count > KINDS_SHOWN)
        text_append(&text, "#\n# and %zu more kind%s of host, which --results lists\n",
                    count - KINDS_SHOWN, plural(count - KINDS_SHOWN));
    free(usual);
    return text;
}
