# Only these two objects may use newer instructions; variant.c asks the CPU before calling them.
ifneq ($(filter x86_64-%,$(shell $(CC) -dumpmachine)),)
$(OBJ)/verifiable/avx2.c.o: FILE_FLAGS := -mavx2
$(OBJ)/verifiable/avx2.c.linted: LINT_FLAGS := -mavx2
$(OBJ)/verifiable/avx512.c.linted: LINT_FLAGS := -mavx512f -mavx512dq
$(OBJ)/verifiable/avx512.c.o: FILE_FLAGS := -mavx512f -mavx512dq -mprefer-vector-width=512
endif
