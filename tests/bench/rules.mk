# make bench-verifiable [BENCH_ARGS="MIB REPEATS"]: times the test data against plain memory passes.
BENCH_VERIFIABLE := $(BUILDDIR)/tests/bench_verifiable

$(BENCH_VERIFIABLE): $(OBJ)/tests/bench/verifiable.c.o $(filter $(OBJ)/verifiable/%,$(OBJECTS))
	$(SAY)
	$(Q)$(CC) $(CFLAGS) $^ $(LDFLAGS) -o $@

.PHONY: bench-verifiable
bench-verifiable: $(BENCH_VERIFIABLE)
	$(Q)$< $(BENCH_ARGS)

$(BUILDDIR)/tests/bare_loop: $(OBJ)/tests/bench/bare_loop.c.o
	$(SAY)
	$(Q)$(CC) $(CFLAGS) $^ $(LDFLAGS) $(MPI_LIBS) -o $@
