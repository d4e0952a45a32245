# make shims: libraries that tests preload beneath the product.
$(OBJ)/tests/shims/%.o: FILE_FLAGS := -fPIC

$(BUILDDIR)/tests/mpi_faults.so: $(patsubst %,$(OBJ)/%.o,$(wildcard tests/shims/*.c))
	$(SAY)
	$(Q)$(CC) $(CFLAGS) -shared $^ $(LDFLAGS) $(MPI_LIBS) -pthread -o $@

.PHONY: shims
shims: $(if $(filter mpi,$(FEATURES)),$(BUILDDIR)/tests/mpi_faults.so)
