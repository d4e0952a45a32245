#include "report/side_files.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

// The set of the patterns of the runs' files, and of the folders that lead to them.
static json_t *patterns_of_runs(const struct report *report)
{
    json_t *patterns = json_object();
    for (size_t i = 0; i < report->count; i++) {
        char *pattern = path_pattern(report->runs[i]->path);
        for (char *end = strchr(pattern, '\0'); end; end = strrchr(pattern, '/')) {
            *end = '\0';
            json_object_set_new_nocheck(patterns, pattern, json_true());
        }
        free(pattern);
    }
    return patterns;
}

void report_find_missing_runs(struct report *report, const struct sink *copy)
{
    json_t *patterns = report->side_file_count ? patterns_of_runs(report) : NULL;
    size_t kept = 0;
    for (size_t i = 0; i < report->side_file_count; i++) {
        struct side_file file = report->side_files[i];
        char *pattern = path_pattern(file.path);
        bool is_like_a_log = json_object_get(patterns, pattern);
        free(pattern);
        if (file.absence != ABSENCE_LOST && report->count > 0 && !is_like_a_log) {
            report->side_files[kept++] = file;
            continue;
        }
        if (file.absence != ABSENCE_LOST)
            text_append(&file.reason, "%s; check that the job started, and where its output went",
                        is_like_a_log ? ", though others of such a name hold runs" : "");
        report->status = report->status > STATUS_INCOMPLETE ? report->status : STATUS_INCOMPLETE;
        report_add_finding(report,
                           finding_new(FINDING_NO_RESULTS, "%s: %s", file.path, file.reason));
        if (copy)
            copy->empty(copy->context, file.path, file.reason, file.absence);
        free(file.path);
        free(file.reason);
    }
    report->side_file_count = kept;
    json_decref(patterns);
}
