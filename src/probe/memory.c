#include "probe/memory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/numbers.h"

static size_t left_of(size_t limit, size_t used)
{
    return limit - min_size(limit, used);
}

struct cgroup_files {
    const char *mount, *limit, *usage, *idle_cache, *busy_cache;
};

// Page cache counts as used, but gives way when we need the memory.
static size_t left_in_cgroup(const char *folder, const struct cgroup_files *files)
{
    size_t limit = file_peek_number(folder, files->limit, "", 10, SIZE_MAX);
    if (limit > LARGEST_SIZE)
        return SIZE_MAX;
    size_t cache = file_peek_number(folder, "memory.stat", files->idle_cache, 10, 0) +
                   file_peek_number(folder, "memory.stat", files->busy_cache, 10, 0);
    return left_of(limit, left_of(file_peek_number(folder, files->usage, "", 10, 0), cache));
}

// Slurm sets the limit on the job and a container on its root, so every ancestor counts.
static size_t left_in_ancestors(const char *root, char *path, const struct cgroup_files *files)
{
    size_t left = SIZE_MAX;
    for (;;) {
        char *folder = text_format("%s%s%s", root, files->mount, path);
        left = min_size(left, left_in_cgroup(folder, files));
        free(folder);
        char *last = strrchr(path, '/');
        if (!last)
            return left;
        *last = '\0';
    }
}

size_t probe_free_memory(const char *root)
{
    static const struct cgroup_files version_1 = {"/sys/fs/cgroup/memory", "memory.limit_in_bytes",
                                                  "memory.usage_in_bytes", "total_inactive_file ",
                                                  "total_active_file "};
    static const struct cgroup_files version_2 = {"/sys/fs/cgroup", "memory.max", "memory.current",
                                                  "inactive_file ", "active_file "};
    size_t left =
        multiply_sizes(file_peek_number(root, "proc/meminfo", "MemAvailable:", 10, SIZE_MAX), KIB);
    char text[8192], *rest = text;
    file_peek(text, sizeof text, "%s/proc/self/cgroup", root);
    for (char *line; (line = next_line(&rest));) {
        char *path = strchr(line, '/');
        if (path && strncmp(line, "0::", 3) == 0)
            left = min_size(left, left_in_ancestors(root, path, &version_2));
        else if (path && strstr(line, ":memory:"))
            left = min_size(left, left_in_ancestors(root, path, &version_1));
    }
    return left;
}

static size_t left_under(int resource, const char *key)
{
    struct rlimit limit;
    if (getrlimit((__rlimit_resource_t)resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY)
        return SIZE_MAX;
    return left_of(limit.rlim_cur, file_peek_number("/proc/self", "status", key, 10, 0) * KIB);
}

size_t probe_free_address_space(void)
{
    return min_size(left_under(RLIMIT_AS, "VmSize:"), left_under(RLIMIT_DATA, "VmData:"));
}

size_t probe_resident_memory(void)
{
    return file_peek_number("/proc/self", "status", "VmRSS:", 10, 0) * KIB;
}
