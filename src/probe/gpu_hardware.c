#include "probe/gpu_hardware.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/file.h"

int probe_nvidia_gpus(const char *root)
{
    char *path = text_format("%s/sys/bus/pci/devices", root);
    DIR *folder = opendir(path);
    int gpus = 0;
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        char text[16];
        // Class 03 is a display controller; NVIDIA also makes bridges and switches.
        gpus += file_peek(text, sizeof text, "%s/%s/vendor", path, entry->d_name) &&
                strcmp(text, "0x10de") == 0 &&
                file_peek(text, sizeof text, "%s/%s/class", path, entry->d_name) &&
                strncmp(text, "0x03", 4) == 0;
    }
    if (folder)
        closedir(folder);
    free(path);
    return gpus;
}
