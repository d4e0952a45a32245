// Tells our pages from other files.
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "report/html/page.h"

bool page_is_ours(const char *path)
{
    struct stat status;
    char start[1024];
    return lstat(path, &status) == 0 && S_ISREG(status.st_mode) &&
           file_peek(start, sizeof start, "%s", path) && strstr(start, PAGE_MARK);
}
