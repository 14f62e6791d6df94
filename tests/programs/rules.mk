# The programs of a clean build of this project, against an independent count. It builds the project four times.
.PHONY: test-programs
test-programs: all $(addprefix $(BUILD)/workloads/,exits no_perf)
	PROCTALLY_TEST_BUILD=$(BUILD) $(PYTHON) -m pytest -q -s tests/programs/check_build.py $(TESTS)
