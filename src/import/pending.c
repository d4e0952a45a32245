#include "import/import.h"

__attribute__((weak)) struct error *import_path(const char *path, const struct sink *sink)
{
    (void)sink;
    return fail(CODE_UNSUPPORTED, "cannot read %s yet", path);
}
