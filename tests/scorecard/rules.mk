# The program behind scripts/scorecard.
$(BUILDDIR)/tests/scorecard: $(patsubst %,$(OBJ)/%.o,$(wildcard tests/scorecard/*.c)) \
                             $(OBJ)/libcollbench.a
	$(SAY)
	$(Q)$(CC) $(CFLAGS) $^ $(LIBS) -o $@

test-rigs: $(BUILDDIR)/tests/scorecard
