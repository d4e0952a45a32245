# make [MPI=0|1] [MPI_HOME=] [CUDA=0|1] [CUDA_HOME=] [NCCL_HOME=] [NVCC_GENCODE=] [NAME_SUFFIX=]
#      [VERBS=0|1] [HWLOC=0|1] [UCC=0|1] [UCC_HOME=] [STATIC=0|1] [BUILDDIR=build]
# make install|uninstall [PREFIX=/usr/local] [DESTDIR=], make dist, make deb; see doc/building.md.
VERSION := 0.3.0
BUILDDIR ?= build
CFLAGS ?= -O2 -g
OBJ := $(BUILDDIR)/obj

COLLECTIVES := all_reduce all_gather broadcast reduce reduce_scatter alltoall alltoallv scatter \
               gather sendrecv hypercube
PROGRAM := $(BUILDDIR)/collbench
PERF_PROGRAMS := $(COLLECTIVES:%=$(BUILDDIR)/%_perf$(NAME_SUFFIX))

.PHONY: all clean src.build src.clean
.DELETE_ON_ERROR:
all: $(PROGRAM) $(PERF_PROGRAMS)

clean:
	rm -rf $(OBJ) $(BUILDDIR)/tests $(BUILDDIR)/sim $(PROGRAM) $(PERF_PROGRAMS)

# nccl-tests' names for the two.
src.build: all
src.clean: clean

quote = '$(subst ','\'',$1)'
include mk/install.mk

GOALS := $(or $(MAKECMDGOALS),all)
ifneq ($(filter-out clean src.clean dist uninstall,$(GOALS)),)

# Every object depends on config.mk, which is rewritten only when a setting or a library changes.
CONFIG := $(OBJ)/config.mk
SETTINGS := CC CXX CFLAGS CPPFLAGS LDFLAGS MPI MPI_HOME MPI_INCLUDE CUDA CUDA_HOME CUDA_INC \
            CUDA_LIB NCCL_HOME NVCC NVCC_GENCODE STATIC VERBS HWLOC UCC UCC_HOME SIM
# `make install` keeps the settings of the build before it, since sudo drops the environment that
# they came from, unless its command line has one.
GIVEN := $(filter command,$(foreach name,$(SETTINGS),$(origin $(name))))
BUILT := $(and $(wildcard $(PROGRAM)),$(wildcard $(CONFIG)))
ifneq ($(if $(BUILT),$(filter-out install deb,$(GOALS))$(GIVEN),unbuilt),)
remember = $(call quote,define $1 :=) $(call quote,$(subst $$,$$$$,$($1))) endef
$(shell mkdir -p $(OBJ) && \
        { env $(foreach name,$(SETTINGS),$(name)=$(call quote,$($(name)))) mk/configure; \
          printf '%s\n' $(foreach name,CC CFLAGS CPPFLAGS LDFLAGS,$(call remember,$(name))); \
          echo "BUILT_VERSION := $(VERSION)"; \
        } > $(CONFIG).new && \
        if cmp -s $(CONFIG).new $(CONFIG); then rm $(CONFIG).new; else mv $(CONFIG).new $(CONFIG); fi)
endif
include $(CONFIG)
ifdef CONFIG_ERROR
$(error $(CONFIG_ERROR))
endif

# A folder named after a feature is built only with that feature, and one named no_FEATURE only
# without it. `native` stands for no_sim.
ALL_FEATURES := mpi cuda nccl verbs hwloc ucc sim
LEFT_OUT := $(filter-out $(FEATURES),$(ALL_FEATURES)) $(subst no_sim,native,$(FEATURES:%=no_%))
FOLDERS := verifiable $(foreach folder,$(sort $(shell find src -type d)), \
                                $(if $(filter $(LEFT_OUT),$(subst /, ,$(folder))),,$(folder)))
SOURCES := $(wildcard $(FOLDERS:%=%/*.c) $(FOLDERS:%=%/*.cu))
OBJECTS := $(SOURCES:%=$(OBJ)/%.o)

WARNINGS := -Wall -Wextra -Wconversion -Wshadow
INCLUDES := -I. -Isrc -D_GNU_SOURCE -DCOLLBENCH_VERSION='"$(VERSION)"' \
            $(foreach name,$(ALL_FEATURES),-DHAVE_$(name)=$(if $(filter $(name),$(FEATURES)),1,0)) \
            -DCOLLBENCH_PACKAGES='"$(JANSSON_PACKAGE)","$(ZLIB_PACKAGE)","$(VERBS_PACKAGE)","$(HWLOC_PACKAGE)"' \
            $(NCCL_CFLAGS) $(MPI_CFLAGS) $(CUDA_CFLAGS) $(LINKED_CFLAGS) $(VERBS_CFLAGS) \
            $(HWLOC_CFLAGS) $(UCC_CFLAGS) $(SIMGRID_CFLAGS) $(CPPFLAGS)
COMPILE := $(CC) -std=c11 -pthread $(WARNINGS) $(INCLUDES) $(CFLAGS)
# RUNPATH rather than RPATH, so that LD_LIBRARY_PATH can still pick another NCCL.
LIBS := $(LDFLAGS) -Wl,--enable-new-dtags $(NCCL_LIBS) $(MPI_LIBS) $(CUDA_LIBS) $(LINKED_LIBS) \
        -pthread -ldl -lm

SAY = @mkdir -p $(@D); echo "  $@"
Q := $(if $(filter-out 0,$(VERBOSE)),,@)

$(OBJ)/%.c.o: %.c $(CONFIG) Makefile
	$(SAY)
	$(Q)$(COMPILE) $(FILE_FLAGS) -MMD -MP -c $< -o $@

$(OBJ)/%.cu.o: %.cu $(CONFIG) Makefile
	$(SAY)
	$(Q)$(CUDA_COMPILER) -O3 --threads 0 $(CUDA_GENCODE) -I. -Isrc -MMD -MP -c $< -o $@

$(OBJ)/src/report/html/html.c.o: src/report/html/page.css src/report/html/page.js

$(PROGRAM): $(OBJECTS)
	$(Q)$(CC) $(CFLAGS) $^ $(LIBS) -o $@
	@echo "Built $@. $(FOUND)"

# Copies, since images take them with `find -type f`, or one at a time.
$(PERF_PROGRAMS): $(PROGRAM)
	$(Q)cp --remove-destination $< $@

include mk/lint.mk mk/sim.mk verifiable/flags.mk
-include $(wildcard tests/*/rules.mk)
-include $(shell find $(OBJ) -name '*.d')

endif
