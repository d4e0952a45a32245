# For scripts/portability. Static, so that qemu-user needs no other machine's libraries.
$(BUILDDIR)/tests/digests: $(OBJ)/tests/portability/digests.c.o \
    $(filter $(OBJ)/verifiable/%,$(OBJECTS))
	$(SAY)
	$(Q)$(CC) $(CFLAGS) -static $^ -lm -o $@
