# make test-rigs: what the end-to-end tests need beside the product.
.PHONY: test-rigs
test-rigs: shims $(if $(filter nccl,$(FEATURES)),standins) $(if $(SIMGRID_LIBS),sim)
