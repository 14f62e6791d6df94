# The programs on which the preloaded library is tested, and the slow comparison of results with and without it.

LIBC_WORKLOADS := $(addprefix $(BUILD)/workloads/,traffic-dynamic copy-c++ copy-fortran other_streams.so)
TEST_GOALS += libc-workloads

.PHONY: libc-workloads test-libc
libc-workloads: $(LIBC_WORKLOADS)

$(BUILD)/workloads/traffic-dynamic: $(BUILD)/obj/tests/workloads/traffic.o
	$(call show,LD)
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ -l:liburing.a

$(BUILD)/workloads/copy-c++: tests/libc/copy.cc
	$(call show,CXX,$<)
	@mkdir -p $(@D)
	$(CXX) -o $@ $<

$(BUILD)/workloads/copy-fortran: tests/libc/copy.f90
	$(call show,FC,$<)
	@mkdir -p $(@D)
	gfortran -o $@ $<

$(BUILD)/workloads/other_streams.so: tests/libc/other_streams.c
	$(call show,CC,$<)
	@mkdir -p $(@D)
	$(CC) $(PROJECT_CPPFLAGS) $(WARNINGS) -shared -fPIC -Wl,-z,initfirst -o $@ $<

test-libc: $(BUILD)/proctally io-library
	$(PYTEST) -s tests/libc/check_same_results.py $(TESTS)
