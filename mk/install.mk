# make install, uninstall, dist and deb; see doc/building.md. The work is done in packaging/.
PREFIX ?= /usr/local
DEB_MAINTAINER ?= collbench
PERF_NAMES := $(notdir $(PERF_PROGRAMS))
INSTALL_ROOT := $(call quote,$(DESTDIR)$(PREFIX))

.PHONY: install uninstall dist deb
install: $(PROGRAM)
	@packaging/install $(PROGRAM) $(INSTALL_ROOT) $(PERF_NAMES)
	@echo Installed in $(INSTALL_ROOT)

uninstall:
	@packaging/uninstall $(INSTALL_ROOT) $(PERF_NAMES)

dist:
	@packaging/dist $(BUILDDIR) collbench-$(VERSION)

deb: $(PROGRAM)
	@packaging/deb $(PROGRAM) $(VERSION) $(call quote,$(DEB_MAINTAINER)) $(PERF_NAMES)
