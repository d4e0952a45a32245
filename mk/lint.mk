# make lint: formatting, the order of includes, static analysis, and warnings as errors.
# Folders for a feature that this machine lacks cannot be parsed, and are only formatted.
LINT_ALL := $(shell find src verifiable tests scripts -name '*.[ch]' -o -name '*.cu' -o -name '*.cuh' \
                                             -o -name '*.cpp')
LINT_LACKING := $(filter-out $(FEATURES) $(if $(SIMGRID_LIBS),sim),$(ALL_FEATURES))
LINT_ABSENT := $(foreach file,$(filter src/%,$(LINT_ALL)), \
                         $(if $(filter $(LINT_LACKING),$(subst /, ,$(file))),$(file))) \
               $(if $(SIMGRID_LIBS),,scripts/sim-platform.c) \
               $(if $(filter nccl,$(FEATURES)),,$(filter tests/standin/% tests/gpu/%,$(LINT_ALL)))
LINT_C := $(filter-out $(LINT_ABSENT),$(filter %.c,$(LINT_ALL)))
# The stand-in compiles the GPU kernels as C++, which is how clang-tidy gets to see them.
LINT_CPP := $(if $(filter nccl,$(FEATURES)),$(filter %.cpp,$(LINT_ALL)))
LINT_SCRIPTS := $(shell grep -rlIE '^\#(!.*sh$$| shellcheck shell=)' .ci mk packaging scripts tests)

.PHONY: lint lint-text
lint: lint-text $(patsubst %,$(OBJ)/%.linted,$(LINT_C) $(LINT_CPP))

lint-text:
	$(Q)clang-format --dry-run --Werror $(LINT_ALL)
	$(Q)scripts/check-includes
	$(Q)scripts/check-findings
	$(Q)shellcheck -x $(LINT_SCRIPTS)
	$(Q)ruff check -q tests && ruff format -q --check tests

$(OBJ)/%.linted: % $(filter %.h,$(LINT_ALL)) .clang-tidy $(CONFIG)
	$(Q)$(if $(filter tests/%,$<),,$(COMPILE) $(LINT_FLAGS) -Werror -fsyntax-only $<)
	$(Q)clang-tidy --quiet $< -- $(if $(filter %.c,$<),-std=c11) $(INCLUDES) $(LINT_FLAGS) 2>/dev/null
	@mkdir -p $(@D) && touch $@
