#include "modes/doctor/inventory_text.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/units.h"

enum { KINDS_SHOWN = 5, NAMES_WIDTH = 70 };

// Adds to the text only if the value is known.
#define ADD_IF(is_known, text, ...) ((is_known) ? text_append(text, __VA_ARGS__) : (void)0)

static void add_pcie(char **text, const struct pcie_link *link)
{
    ADD_IF(link->width, text, ", PCIe x%d", link->width);
    ADD_IF(link->best_width > link->width, text, " of x%d", link->best_width);
    ADD_IF(link->speed > 0, text, " at %g GT/s", link->speed);
    ADD_IF(link->best_speed > link->speed, text, " (up to %g GT/s)", link->best_speed);
}

static void add_nic(char **text, const struct nic_group *nic)
{
    text_append(text, "NIC   %zu x %s%s %s", nic->count, nic->is_virtual ? "virtual " : "",
                nic->kind, nic->state);
    ADD_IF(nic->gbps > 0, text, ", %.4g Gb/s", nic->gbps);
    ADD_IF(nic->lanes > 0, text, " (%dX)", nic->lanes);
    ADD_IF(nic->mtu > 0, text, ", MTU %d", nic->mtu);
    ADD_IF(nic->gid_index >= 0, text, ", GID %d", nic->gid_index);
    ADD_IF(nic->firmware, text, ", firmware %s", nic->firmware);
    add_pcie(text, &nic->pcie);
    text_append(text, "\n");
}

static void add_gpu(char **text, const struct gpu_group *gpu)
{
    text_append(text, "GPU   %zu x %s", gpu->count, gpu->model ? gpu->model : "");
    ADD_IF(!gpu->model && gpu->pci_id, text, "NVIDIA device %s", gpu->pci_id);
    add_pcie(text, &gpu->pcie);
    ADD_IF(gpu->nvlinks_up >= 0, text, ", %g NVLinks up", (double)gpu->nvlinks_up);
    ADD_IF(gpu->ecc_errors >= 0, text, ", %g ECC errors", (double)gpu->ecc_errors);
    ADD_IF(gpu->nearest_nic, text, ", nearest NIC: %s", gpu->nearest_nic);
    text_append(text, "\n");
}

static struct label limit_label(int64_t bytes)
{
    return bytes == FIELD_UNLIMITED ? (struct label){"unlimited"} : size_label((size_t)bytes);
}

// Starts and ends with a newline, so that a whole line can be searched for.
static char *lines_of(const struct host_kind *kind)
{
    char *text = text_format("\n%s", kind->nic_groups ? "" : "NIC   none\n");
    for (size_t i = 0; i < kind->nic_groups; i++)
        add_nic(&text, &kind->nics[i]);
    for (size_t i = 0; i < kind->gpu_groups; i++)
        add_gpu(&text, &kind->gpus[i]);
    if (kind->gpu_groups)
        text_append(&text, "GPU   driver %s, GPUDirect RDMA: %s\n",
                    kind->driver ? kind->driver : "none",
                    kind->gpudirect ? kind->gpudirect : "none");
    else
        text_append(&text, "GPU   none\n");
    text_append(&text, "host  first process may use %d of %d CPUs, memlock %s, /dev/shm %s\n",
                kind->own_cpus, kind->cpus, limit_label(kind->memlock).text,
                limit_label(kind->shm).text);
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

char *inventory_text(const struct host_kinds *kinds)
{
    char *text = NULL, *usual = lines_of(kinds->each);
    size_t count = kinds->count;
    for (size_t i = 0; i < count && i < KINDS_SHOWN; i++) {
        const struct host_kind *kind = &kinds->each[i];
        char *lines = lines_of(kind);
        text_append(&text, "#\n# %zu host%s: %.*s%s\n", kind->count, plural(kind->count),
                    NAMES_WIDTH, kind->hosts, strlen(kind->hosts) > NAMES_WIDTH ? "..." : "");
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
