# make standins: libraries that take the place of the CUDA runtime and NCCL; see standin.h.
.PHONY: standins
standins:

ifneq ($(filter nccl,$(FEATURES)),)

STANDIN := $(BUILDDIR)/tests/standin
standin_objects = $(patsubst %,$(OBJ)/%.o,$(wildcard tests/standin/$1/*.c*) tests/shims/fault.c)

# The runtime's symbols carry its soname as their version.
CUDART := $(shell objdump -p $(patsubst -L%,%,$(filter -L%,$(CUDA_LIBS)))/libcudart.so | \
                  awk '$$1 == "SONAME" { print $$2 }')

standins: $(STANDIN)/$(CUDART) $(STANDIN)/libnccl.so.2 $(STANDIN)/misuse

$(OBJ)/tests/standin/%.o: FILE_FLAGS := -fPIC

$(OBJ)/tests/standin/%.cpp.o: tests/standin/%.cpp $(CONFIG) Makefile
	$(SAY)
	$(Q)$(CXX) $(WARNINGS) -Wno-unknown-pragmas $(INCLUDES) -O2 -g -fPIC -fno-exceptions \
	    -fno-strict-aliasing -fsanitize=alignment -fsanitize-undefined-trap-on-error \
	    -MMD -MP -c $< -o $@

$(STANDIN)/$(CUDART): $(call standin_objects,cuda)
	$(SAY)
	$(Q)echo '$(CUDART) { global: cuda*; __cuda*; standin_*; local: *; };' > $(OBJ)/cudart.map
	$(Q)$(CC) $(CFLAGS) -shared $^ -Wl,-soname,$(@F),--version-script,$(OBJ)/cudart.map \
	    $(LDFLAGS) -pthread -lm -o $@

# real_nccl/ loads this beside a library with the same names, and fails its groups.
$(STANDIN)/libnccl.so.2: $(call standin_objects,nccl) $(STANDIN)/$(CUDART)
	$(SAY)
	$(Q)echo '{ global: nccl*; note_in_group; local: *; };' > $(OBJ)/nccl.map
	$(Q)$(CC) $(CFLAGS) -shared $^ -Wl,-soname,$(@F),--version-script,$(OBJ)/nccl.map \
	    -Wl,-Bsymbolic $(LDFLAGS) -pthread -lm -o $@

$(STANDIN)/misuse: $(OBJ)/tests/standin/misuse.c.o $(STANDIN)/libnccl.so.2 $(STANDIN)/$(CUDART)
	$(SAY)
	$(Q)$(CC) $(CFLAGS) $^ -Wl,-rpath,'$$ORIGIN' $(LDFLAGS) -lcmocka -o $@

# What scripts/with-nccl links around the real NCCL.
REAL_NCCL := $(STANDIN)/real_nccl
real_nccl_objects = $(patsubst %,$(OBJ)/tests/standin/real_nccl/%.c.o,$1)

standins: $(REAL_NCCL)/front.o $(REAL_NCCL)/beneath.o $(REAL_NCCL)/libnvidia-ml.so.1

$(REAL_NCCL)/front.o: $(call real_nccl_objects,twins comms calls)
$(REAL_NCCL)/beneath.o: $(call real_nccl_objects,proxy naps compatibility) \
                        $(patsubst %,$(OBJ)/%.o,$(wildcard tests/standin/cuda/for_nccl/*.c))
$(REAL_NCCL)/%.o:
	$(SAY)
	$(Q)$(LD) -r $^ -o $@

$(REAL_NCCL)/libnvidia-ml.so.1: $(call real_nccl_objects,nvml) $(STANDIN)/$(CUDART)
	$(SAY)
	$(Q)$(CC) $(CFLAGS) -shared $^ $(LDFLAGS) -o $@

endif
