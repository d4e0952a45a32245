// What scripts/sim gives SimGrid as its platform: the file SIM_PLATFORM, with some links slowed,
// which a cluster tag cannot express. SIM_SLOW has a line "PERCENT REGEX" for each set of links.
#include <regex.h>
#include <simgrid/engine.h>
#include <simgrid/link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"

static size_t slow_links(const char *pattern, double percent)
{
    regex_t regex;
    if (regcomp(&regex, pattern, REG_EXTENDED | REG_NOSUB) != 0)
        return 0;
    sg_link_t *links = sg_link_list();
    size_t count = sg_link_count(), slowed = 0;
    for (size_t i = 0; i < count; i++) {
        if (regexec(&regex, sg_link_get_name(links[i]), 0, NULL, 0) != 0)
            continue;
        sg_link_set_bandwidth(links[i], sg_link_get_bandwidth(links[i]) * (1 - percent / 100));
        slowed++;
    }
    free(links);
    regfree(&regex);
    return slowed;
}

// SimGrid looks this name up.
void load_platform(const void *engine)
{
    (void)engine;
    simgrid_load_platform(getenv("SIM_PLATFORM"));
    const char *faults = getenv("SIM_SLOW");
    char *lines = strdup(faults ? faults : ""), *rest = lines;
    for (char *line, *pattern; (line = strsep(&rest, "\n")) && *line;) {
        double percent = strtod(line, &pattern);
        pattern += strspn(pattern, " ");
        if (slow_links(pattern, percent) == 0) {
            fprintf(stderr, "sim: no link's name matches '%s'\n", pattern);
            _exit(CODE_USAGE);
        }
    }
    free(lines);
}
