# make unit-tests: builds each tests/unit/test_*.c against the product's objects, and runs it.
ARCHIVE := $(OBJ)/libcollbench.a
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILDDIR)/tests/%,$(wildcard tests/unit/test_*.c))

$(ARCHIVE): $(filter-out %/main.c.o,$(OBJECTS))
	$(Q)rm -f $@ && $(AR) rcs $@ $^

$(UNIT_TESTS): $(BUILDDIR)/tests/%: $(OBJ)/tests/unit/%.c.o $(ARCHIVE)
	$(SAY)
	$(Q)$(CC) $(CFLAGS) $^ $(LIBS) -lcmocka -o $@

.PHONY: unit-tests
unit-tests: $(UNIT_TESTS)
	$(Q)set -e; for test in $^; do $$test; done
