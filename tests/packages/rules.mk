# Slow tests of installing, which `make test` leaves out. TESTS narrows test-dist, and STEPS test-packages:
#   make test-dist ARCHS=x86_64 TESTS='-k tls'
#   make test-packages STEPS='build deb'

.PHONY: test-dist test-packages test-libraries $(ARCHS:%=dist-tests-%)

test-packages:
	tests/packages/check $(STEPS)

CHECK_PACKAGES = PROCTALLY_TEST_BUILD=$(BUILD) $(PYTHON) -m pytest -q -o 'python_files=check_*.py'

test-dist: $(ARCHS:%=dist-tests-%) $(if $(filter x86_64,$(ARCHS)),$(DIST)/runtimes)
	$(CHECK_PACKAGES) tests/packages/dist $(ARCHS:%=--arch=%) $(KERNELS:%=--arm64-kernel=%) $(TESTS)

$(ARCHS:%=dist-tests-%): dist-tests-%: dist-%
	+$(call dist_make,$*) dist-tests

# Debian's own runtimes need a newer glibc.
$(DIST)/runtimes:
	$(call show,FETCH)
	CONDA_OVERRIDE_GLIBC=2.28 $(call conda,create,$@) python nodejs
	$(call conda,install,$@) --no-deps openjdk=8

ifdef DIST_ARCH
.PHONY: dist-tests
dist-tests: unit $(ADDITIONS) $(addprefix $(BUILD)/workloads/,load traffic traffic-dynamic uring)
	rm -rf $(BUILD)/unit
	install -D -t $(BUILD)/unit/bin $(UNIT_TESTS)
	$(call BUNDLE,$(BUILD)/unit)

# gcc's unwinder, which a static program links, was also built for a newer glibc.
$(BUILD)/workloads/traffic $(BUILD)/workloads/uring: WORKLOAD_LIBS += -D_GNU_SOURCE packaging/dist/glibc/libc.c
endif

# Builds against other libraries than this host's. Each has a folder in build/libraries.
LIBRARIES := $(abspath $(BUILD))/libraries
PROCESS_TESTS := tests/unit/test_unit.py::test_unit[test_procfs-plain] tests/e2e/readers/test_fit.py \
	tests/e2e/run/test_totals.py $(patsubst %,tests/e2e/watch/test_%.py,restarts rules selection totals)

PROCPS_3.3 := libprocps
PROCPS_4.0.6 := libproc2
PROCPS_TESTS := test-procps-3.3 test-procps-4.0.6

.PHONY: test-debian-11 $(PROCPS_TESTS)
test-libraries:
	+for goal in test-debian-11 $(PROCPS_TESTS); do $(MAKE) $$goal || exit; done

test-debian-11: $(LIBRARIES)/debian-11/root $(LIBRARIES)/procps-3.3/root
	+tests/packages/try-debian-11 $(LIBRARIES)/debian-11 $(MAKE)

$(PROCPS_TESTS): test-procps-%: $(LIBRARIES)/procps-%/root
	+PKG_CONFIG_PATH=$</lib/pkgconfig $(MAKE) BUILD=$(<D)/build VARIANT=procps-$* PROCPS=$(PROCPS_$*) \
		LDFLAGS=-Wl,-rpath,$</lib TESTS='$(PROCESS_TESTS)' test
	ldd $(<D)/build/proctally | grep -F $</lib/$(PROCPS_$*)

$(LIBRARIES)/debian-11/root: packaging/dependencies
	$(call show,FETCH)
	SECURITY_MIRROR= packaging/dist/unpack-debian bullseye $$(dpkg --print-architecture) $@ \
		$(patsubst libproc2-dev,libprocps-dev,$(filter %-dev,$(DIST_PACKAGES)))
	touch $@

$(LIBRARIES)/procps-3.3/root: | $(LIBRARIES)/debian-11/root
	mkdir -p $@/include $@/lib/pkgconfig
	cp -R $|/usr/include/proc $@/include
	cp -L $$(find $| -name 'libprocps.so*') $@/lib
	sed 's|^prefix=.*|prefix=$@|; s|^libdir=.*|libdir=$@/lib|' $|/usr/lib/*/pkgconfig/libprocps.pc \
		>$@/lib/pkgconfig/libprocps.pc

$(LIBRARIES)/procps-4.0.6/root:
	$(call show,FETCH)
	$(call conda,create,$@) --no-deps procps-ng=4.0.6
