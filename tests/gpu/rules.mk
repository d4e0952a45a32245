# make gpu-tests: builds the programs that scripts/gpu-check runs beside the product.
ifneq ($(filter cuda,$(FEATURES)),)
GPU_TESTS := $(addprefix $(BUILDDIR)/tests/,gpu_list kernel_test kernel_speed)
GPU_TEST_OBJECTS := $(OBJ)/tests/gpu/support.c.o \
    $(filter $(OBJ)/verifiable/% $(OBJ)/src/base/% $(OBJ)/src/memory/cuda/%,$(OBJECTS))

$(GPU_TESTS): $(BUILDDIR)/tests/%: $(OBJ)/tests/gpu/%.c.o $(GPU_TEST_OBJECTS)
	$(SAY)
	$(Q)$(CC) $(CFLAGS) $^ $(LIBS) -o $@

.PHONY: gpu-tests
gpu-tests: $(GPU_TESTS)
test-rigs: gpu-tests
endif
