# For recipes that run `make -C src`, as nccl-tests allows. BUILDDIR is relative to this folder.
FORWARD = $(MAKE) -C .. $(if $(BUILDDIR),BUILDDIR=$(abspath $(BUILDDIR)))

.PHONY: build clean
build:
	+$(FORWARD) all

clean:
	+$(FORWARD) clean
