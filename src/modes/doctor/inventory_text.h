// The inventory for people: the commonest kind of host in full, and how the others differ from it.
#ifndef MODES_DOCTOR_INVENTORY_TEXT_H
#define MODES_DOCTOR_INVENTORY_TEXT_H

#include "probe/inventories.h"

// Doctor's lines, for at least one kind. The caller frees them.
char *inventory_text(const struct host_kinds *kinds);

#endif
