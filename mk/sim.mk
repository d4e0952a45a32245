# make sim: the same source against SimGrid's MPI, in $(BUILDDIR)/sim; see doc/simulation.md.
.PHONY: sim
sim:
	$(Q)$(MAKE) --no-print-directory all BUILDDIR=$(BUILDDIR)/sim SIM=1 CUDA=0 VERBS=0 HWLOC=0 UCC=0

ifneq ($(filter sim,$(FEATURES)),)
all: $(BUILDDIR)/platform.so

$(BUILDDIR)/platform.so: $(OBJ)/scripts/sim-platform.c.o
	$(Q)$(CC) $(CFLAGS) $^ $(LIBS) -o $@
endif
