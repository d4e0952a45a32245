#include "report/side_files.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/numbers.h"

#define ANY_WORD '\x01' // in a pattern

// Of a path or of its pattern.
static size_t word_length(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '#')
        length++;
    return length;
}

// Whether all hosts' names start with one word and go on, or differ only in that word's numbers.
static bool hosts_share_a_stem(const struct report *report)
{
    char *stem = NULL;
    bool shared = true;
    for (size_t i = 0; shared && i < report->count; i++) {
        const struct text_list *hosts = &report->runs[i]->header.host_names;
        for (size_t k = 0; shared && k < hosts->count; k++) {
            char *name = path_pattern(hosts->each[k]);
            size_t length = word_length(name);
            shared = name[length] || strchr(name, '#');
            name[length] = '\0';
            stem = stem ? stem : text_copy(name);
            shared &= strcmp(name, stem) == 0;
            free(name);
        }
    }
    free(stem);
    return shared;
}

// Where `host` stands in `path` as whole words, each of those becomes ANY_WORD.
static void mask_host(char *path, const char *host, bool keeps_stem)
{
    for (char *at = path; *host && (at = strstr(at, host)); at++) {
        const char *end = at + strlen(host);
        if ((at > path && word_length(at - 1) > 0) || word_length(end) > 0)
            continue;
        char *to = at + (keeps_stem ? word_length(at) : 0);
        for (const char *from = to; from < end;) {
            size_t length = word_length(from);
            *to++ = (char)(length ? ANY_WORD : *from);
            from += length ? length : 1;
        }
        memmove(to, end, strlen(end) + 1);
    }
}

// Sets of the patterns of the runs' files, and of the folders that lead to them.
struct patterns {
    json_t *by_numbers, *by_hosts; // the latter hold ANY_WORD
};

static void add_patterns(const struct patterns *patterns, const char *path)
{
    char *pattern = path_pattern(path);
    for (char *end = strchr(pattern, '\0'); end; end = strrchr(pattern, '/')) {
        *end = '\0';
        json_object_set_new_nocheck(strchr(pattern, ANY_WORD) ? patterns->by_hosts
                                                              : patterns->by_numbers,
                                    pattern, json_true());
    }
    free(pattern);
}

// A file may be named for its host in another way than its log states. So any word that is all
// that tells the paths of runs on different hosts apart counts as a host's name.
static void add_aliases(const struct patterns *patterns, json_t *firsts, const struct run *run)
{
    char *path = path_pattern(run->path), *place = run_place(run);
    for (const char *word = path; *word; word += max_size(1, word_length(word))) {
        if (word_length(word) == 0)
            continue;
        char *masked =
            text_format("%.*s%c%s", (int)(word - path), path, ANY_WORD, word + word_length(word));
        json_t *first = json_object_get(firsts, masked);
        if (!first) {
            first = json_object();
            json_object_set_new(first, "path", json_string_nocheck(path));
            json_object_set_new(first, "place", json_string_nocheck(place));
            json_object_set_new_nocheck(firsts, masked, first);
        }
        if (!same_text(json_text_in(first, "path"), path) &&
            !same_text(json_text_in(first, "place"), place))
            add_patterns(patterns, masked);
        free(masked);
    }
    free(place);
    free(path);
}

static struct patterns patterns_of_runs(const struct report *report)
{
    struct patterns patterns = {json_object(), json_object()};
    json_t *firsts = json_object();
    bool keeps_stem = hosts_share_a_stem(report);
    for (size_t i = 0; i < report->count; i++) {
        const struct run *run = report->runs[i];
        char *masked = text_copy(run->path);
        for (size_t k = 0; k < run->header.host_names.count; k++)
            mask_host(masked, run->header.host_names.each[k], keeps_stem);
        add_patterns(&patterns, run->path);
        add_patterns(&patterns, masked);
        free(masked);
        if (run->header.host_names.count > 0)
            add_aliases(&patterns, firsts, run);
    }
    json_decref(firsts);
    return patterns;
}

static bool fits(const char *text, const char *pattern)
{
    for (; *pattern; pattern++) {
        size_t length = *pattern == ANY_WORD ? word_length(text) : *pattern == *text;
        if (length == 0)
            return false;
        text += length;
    }
    return !*text;
}

static bool is_named_like_a_log(const struct patterns *patterns, const char *path)
{
    char *own = path_pattern(path);
    bool found = json_object_get(patterns->by_numbers, own);
    const char *pattern;
    json_t *unused;
    json_object_foreach (patterns->by_hosts, pattern, unused)
        found = found || fits(own, pattern);
    free(own);
    return found;
}

void report_find_missing_runs(struct report *report, const struct sink *copy)
{
    if (report->side_file_count == 0)
        return;
    struct patterns patterns = patterns_of_runs(report);
    size_t kept = 0;
    for (size_t i = 0; i < report->side_file_count; i++) {
        struct side_file file = report->side_files[i];
        bool is_like_a_log = is_named_like_a_log(&patterns, file.path);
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
    json_decref(patterns.by_hosts);
    json_decref(patterns.by_numbers);
}
