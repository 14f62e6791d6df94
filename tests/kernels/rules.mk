# Tests on Debian's kernels, in an emulated guest. The kernels are kept outside the checkout, for every clone to use.
# KERNELS and TESTS narrow the run: make test-kernels KERNELS=6.1 TESTS='-k multishot'

.PHONY: test-kernels
test-kernels: $(BUILD)/proctally io-library \
		$(addprefix $(BUILD)/workloads/,Allocate.class load memory_shapes traffic truth uring)
	PROCTALLY_TEST_BUILD=$(BUILD) $(PYTHON) -m pytest -q -o 'python_files=check_*.py' tests/kernels \
		$(KERNELS:%=--kernel=%) $(TESTS)
