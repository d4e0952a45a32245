# Not linked to SimGrid, since the shells on the way to a simulation load it too.
ifneq ($(filter sim,$(FEATURES)),)
all: $(BUILDDIR)/tests/faults.so

$(BUILDDIR)/tests/faults.so: $(OBJ)/tests/sim/faults.c.o
	$(SAY)
	$(Q)$(CC) $(CFLAGS) -shared -Wl,-z,lazy $^ -o $@
endif
