#include "report/html/html.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/alloc.h"
#include "records/output/markup.h"
#include "report/html/page.h"

enum { LONGEST_TEXT = 2000 };

#define EMBED(name, path)                                                                          \
    __asm__(".pushsection .rodata\n" #name ":\n.incbin \"" path "\"\n.byte 0\n.popsection");       \
    extern const char(name)[] __attribute__((visibility("hidden")))

EMBED(page_style, "src/report/html/page.css");
EMBED(page_script, "src/report/html/page.js");

static void write_escaped(FILE *out, const char *format, va_list arguments)
{
    char *raw = text_vformat(format, arguments), *text = markup_escaped(raw);
    fputs(text, out);
    free(text);
    free(raw);
}

void html_text(FILE *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_escaped(out, format, arguments);
    va_end(arguments);
}

void html_element(FILE *out, const char *tag, const char *format, ...)
{
    fprintf(out, "<%s>", tag);
    va_list arguments;
    va_start(arguments, format);
    write_escaped(out, format, arguments);
    va_end(arguments);
    fprintf(out, "</%.*s>", (int)strcspn(tag, " "), tag);
}

void html_known(FILE *out, const char *tag, const char *text)
{
    if (!text) {
        fprintf(out, "<%s><i>unknown</i></%.*s>", tag, (int)strcspn(tag, " "), tag);
        return;
    }
    size_t length = strnlen(text, LONGEST_TEXT);
    while (length > 0 && (text[length] & 0xc0) == 0x80) // inside a character
        length--;
    html_element(out, tag, "%.*s%s", (int)length, text, text[length] ? " [...]" : "");
}

void html_taken(FILE *out, const char *tag, char *text)
{
    html_known(out, tag, text);
    free(text);
}

void html_fact(FILE *out, const char *term, const char *text)
{
    fputs("<div>", out);
    html_known(out, "dt", term);
    html_known(out, "dd", text);
    fputs("</div>\n", out);
}

void html_table(FILE *out, const char *headings)
{
    fputs("<table><thead><tr>", out);
    for (const char *at = headings; *at;) {
        bool number = *at == '>';
        at += number;
        size_t length = strcspn(at, "|");
        html_element(out, number ? "th class=number" : "th", "%.*s", (int)length, at);
        at += length + (at[length] == '|');
    }
    fputs("<tbody>\n", out);
}

void html_left_out(FILE *out, size_t shown, size_t count, const char *things)
{
    if (shown < count)
        html_element(out, "p class=note", "Shown: %zu of %zu %s.", shown, count, things);
}

void html_table_end(FILE *out, size_t shown, size_t count, const char *things)
{
    fputs("</table>\n", out);
    html_left_out(out, shown, count, things);
}

void html_badge(FILE *out, const char *tone, const char *word)
{
    fprintf(out, "<span class=\"badge %s\">", tone);
    html_text(out, "%.40s", word);
    fputs("</span>", out);
}

void html_begin(FILE *out, const char *title)
{
    fputs("<!DOCTYPE html>\n<html lang=en><head><meta charset=utf-8>\n" PAGE_MARK "\">\n"
          "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; "
          "style-src 'unsafe-inline'; script-src 'unsafe-inline'; base-uri 'none'; "
          "form-action 'none'\">\n"
          "<meta name=viewport content=\"width=device-width,initial-scale=1\">\n",
          out);
    html_known(out, "title", title);
    fprintf(out, "\n<style>\n%s</style></head>\n<body><main>\n", page_style);
}

void html_end(FILE *out)
{
    fprintf(out,
            "<footer><div class=sign><span>Name</span><span>Date</span><span>Signature</span></div>"
            "Written by collbench " COLLBENCH_VERSION
            ". GB/s are 10<sup>9</sup> bytes a second, and times of day are UTC.</footer>\n"
            "</main><div id=tip hidden></div>\n<script>\n%s</script></body></html>\n",
            page_script);
}

struct label utc_label(double seconds, const char *format)
{
    struct label label = {"unknown"};
    time_t time = fabs(seconds) < 1e11 ? (time_t)seconds : -1;
    struct tm parts;
    if (time >= 0 && gmtime_r(&time, &parts))
        strftime(label.text, sizeof label.text, format, &parts);
    return label;
}

// Three or four digits, and an exponent only at the extremes.
static struct label number_label(double value, const char *unit)
{
    struct label label;
    double size = fabs(value);
    if (size >= 999.5 && size < 1e9)
        snprintf(label.text, sizeof label.text, "%.0f%s", value, unit);
    else
        snprintf(label.text, sizeof label.text, "%.*g%s", size >= 100 ? 4 : 3, value, unit);
    return label;
}

struct label quantity(enum unit unit, double value)
{
    struct label label = {"–"};
    if (!isfinite(value))
        return label;
    switch (unit) {
    case UNIT_BYTES:
        return size_label((size_t)fmin(fmax(round(value), 0), 1e19));
    case UNIT_GBPS:
        if (value > 0 && value < 0.1)
            return value < 1e-4 ? number_label(1e6 * value, " kB/s")
                                : number_label(1e3 * value, " MB/s");
        return number_label(value, " GB/s");
    case UNIT_MICROSECONDS:
        return value < 999.5 ? number_label(value, " µs") : duration_label(fmin(value, 1e18) / 1e6);
    case UNIT_SHARE:
        snprintf(label.text, sizeof label.text, "%+.1f%%", fmin(100 * value, 1e9));
        return label;
    case UNIT_CLOCK:
        return utc_label(value, "%F %T");
    default:
        return number_label(value, "");
    }
}

void html_quantity(FILE *out, enum unit unit, double value)
{
    html_known(out, "td class=number", quantity(unit, value).text);
}
