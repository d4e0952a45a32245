# make fuzz [FUZZ_SECONDS=120] [FUZZ_TARGETS=...]: runs each targets/NAME.c under libFuzzer, from
# seeds/NAME/ and targets/NAME.dict if they exist. What it finds goes to $(BUILDDIR)/fuzz.
# make fuzz-replay: runs the seeds once, with any compiler.
FUZZ_SECONDS ?= 120
FUZZ_ALL := $(basename $(notdir $(wildcard tests/fuzz/targets/*.c)))
FUZZ_TARGETS ?= $(FUZZ_ALL)
FUZZ_CFLAGS := -O1 -g -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all
FUZZ_PARTS := $(OBJ)/tests/fuzz/targets/%.c.o $(OBJ)/libcollbench.a

$(FUZZ_ALL:%=$(BUILDDIR)/tests/fuzz_%): $(BUILDDIR)/tests/fuzz_%: $(FUZZ_PARTS)
	$(SAY)
	$(Q)$(CC) $(CFLAGS) -fsanitize=fuzzer $^ $(LIBS) -o $@

$(FUZZ_ALL:%=$(BUILDDIR)/tests/replay_%): $(BUILDDIR)/tests/replay_%: \
    $(OBJ)/tests/fuzz/replay.c.o $(FUZZ_PARTS)
	$(SAY)
	$(Q)$(CC) $(CFLAGS) $^ $(LIBS) -o $@

.PHONY: fuzz fuzz-replay $(FUZZ_ALL:%=fuzz-run-%) $(FUZZ_ALL:%=fuzz-replay-%)
fuzz:
	$(Q)$(MAKE) --no-print-directory $(FUZZ_TARGETS:%=fuzz-run-%) BUILDDIR=$(BUILDDIR)/fuzz \
	    CC=clang CFLAGS='$(FUZZ_CFLAGS)' MPI=0 CUDA=0 VERBS=0 HWLOC=0 UCC=0

$(FUZZ_ALL:%=fuzz-run-%): fuzz-run-%: $(BUILDDIR)/tests/fuzz_%
	@mkdir -p $(BUILDDIR)/corpus/$*; echo "Fuzzing $* for $(FUZZ_SECONDS) s"
	$(Q)$< -max_total_time=$(FUZZ_SECONDS) -timeout=30 -verbosity=0 -print_final_stats=1 \
	    -close_fd_mask=3 -artifact_prefix=$(BUILDDIR)/$*- \
	    $(addprefix -dict=,$(wildcard tests/fuzz/targets/$*.dict)) \
	    $(BUILDDIR)/corpus/$* $(wildcard tests/fuzz/seeds/$*)

fuzz-replay: $(FUZZ_TARGETS:%=fuzz-replay-%)

$(FUZZ_ALL:%=fuzz-replay-%): fuzz-replay-%: $(BUILDDIR)/tests/replay_%
	$(Q)$< $(wildcard tests/fuzz/seeds/$*/*) >/dev/null
