# The tarballs. Each is compiled by a make of its own, against glibc 2.28 from conda-forge and the libraries of
# Debian 12, whatever this host has. bundle_libraries.py then makes those libraries load on that glibc.
#   build/dist/ARCH/glibc    glibc 2.28
#   build/dist/ARCH/debian   the unpacked packages
#   build/dist/ARCH/build    the objects and programs

ARCHS ?= x86_64 aarch64
DEBIAN_ARCH_x86_64 := amd64
DEBIAN_ARCH_aarch64 := arm64
CONDA_ARCH_x86_64 := 64
CONDA_ARCH_aarch64 := aarch64

DIST := $(BUILD)/dist
dist_name = proctally-$(VERSION)-linux-$(1)

conda = micromamba $(1) --yes --quiet --override-channels --channel conda-forge --prefix $(abspath $(2))

# base-files has the texts of the common licences, and the next four are for tests. Then the build's libraries.
DIST_PACKAGES := base-files busybox-static libcmocka-dev liburing-dev ncurses-base \
	$(shell awk '$$1 ~ /-dev$$/ && $$2 == "build" { sub(/\|.*/, "", $$1); print $$1 }' packaging/dependencies)

# Compiled only for the tarball, since a newer glibc's headers declare the same functions.
OWN_TIDY += $(wildcard packaging/dist/glibc/*.c)

.PHONY: dist $(ARCHS:%=dist-%)
dist: $(ARCHS:%=dist-%)

$(DIST)/%/glibc:
	$(call show,FETCH)
	command -v micromamba >/dev/null || { echo "make dist needs micromamba on the PATH, for glibc 2.28" >&2; exit 1; }
	rm -rf $(@D)/conda
	$(call conda,create,$(@D)/conda) --no-deps sysroot_linux-$(CONDA_ARCH_$*)=2.28
	mv $(@D)/conda/$*-conda-linux-gnu/sysroot $@
	micromamba env remove --yes --quiet --prefix $(abspath $(@D))/conda

$(DIST)/packages: always
	@mkdir -p $(@D)
	@echo $(DIST_PACKAGES) | cmp -s - $@ || echo $(DIST_PACKAGES) >$@

$(DIST)/%/debian: $(DIST)/packages
	$(call show,FETCH)
	packaging/dist/unpack-debian bookworm $(DEBIAN_ARCH_$*) $@ $(DIST_PACKAGES)
	rm -rf $(@D)/build
	touch $@

# The man pages and completions are the same everywhere, and only this host's generator can run here.
dist_make = PKG_CONFIG_PATH= PKG_CONFIG_SYSROOT_DIR=$(DIST)/$(1)/debian \
	PKG_CONFIG_LIBDIR=$(DIST)/$(1)/debian/usr/lib/$(1)-linux-gnu/pkgconfig \
	$(MAKE) DIST_ARCH=$(1) DIST=$(DIST) BUILD=$(DIST)/$(1)/build VARIANT=$(1) HOST_GENERATOR=$(BUILD)/generator

$(ARCHS:%=dist-%): dist-%: $(DIST)/%/glibc $(DIST)/%/debian $(BUILD)/generator
	+$(call dist_make,$*) tarball TARBALL=$(BUILD)/$(call dist_name,$*).tar.gz

ifdef DIST_ARCH
DIST_NAME := $(call dist_name,$(DIST_ARCH))
DIST_STAGE := $(BUILD)/stage/$(DIST_NAME)
ADDITIONS := $(patsubst packaging/dist/glibc/%.c,$(BUILD)/additions/libproctally-%.so,$(wildcard packaging/dist/glibc/*.c))
BUNDLE = $(PYTHON) -B packaging/dist/bundle_libraries.py $(1) $(DIST_DEBIAN) $(DIST_GLIBC) $(BUILD)/additions

$(BUILD)/additions/libproctally-%.so: packaging/dist/glibc/%.c
	$(call show,CC,$<)
	@mkdir -p $(@D)
	$(CC) $(PROJECT_CPPFLAGS) -O2 -Wall -Wextra -Werror -fPIC -shared -s -Wl,--as-needed,-z,defs -o $@ $< -lresolv

.PHONY: tarball
tarball: all $(BUILD)/lib/proctally/jvm.so $(ADDITIONS)
	$(call show,DIST,$(TARBALL))
	rm -rf $(BUILD)/stage
	@$(MAKE) -s install DESTDIR=$(BUILD)/stage PREFIX=/$(DIST_NAME)
	rm -r $(addprefix $(DIST_STAGE)/,etc lib/systemd lib/sysusers.d)
	$(TRIPLET)-strip --strip-debug $(DIST_STAGE)/bin/*
	$(call BUNDLE,$(DIST_STAGE))
	install -m 644 $(DYGRAPHS_LICENCE) $(DIST_STAGE)/share/doc/proctally/licences/dygraphs
	tar -C $(BUILD)/stage --owner=0 --group=0 --numeric-owner --mode=go=u-w --sort=name -czf $(TARBALL) $(DIST_NAME)
endif
