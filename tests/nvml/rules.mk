# A stand-in for NVML, which tests put in the library path.
$(OBJ)/tests/nvml/%.o: FILE_FLAGS := -fPIC

$(BUILDDIR)/tests/nvml/libnvidia-ml.so.1: $(OBJ)/tests/nvml/nvml.c.o
	$(SAY)
	$(Q)$(CC) $(CFLAGS) -shared $^ $(LDFLAGS) -o $@

test-rigs: $(BUILDDIR)/tests/nvml/libnvidia-ml.so.1
$(BUILDDIR)/tests/test_monitor: | $(BUILDDIR)/tests/nvml/libnvidia-ml.so.1
