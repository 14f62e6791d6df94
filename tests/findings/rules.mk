# The findings on healthy workloads and on leaks. `make test` only replays what this once recorded.
.PHONY: test-findings
test-findings: all $(BUILD)/workloads/Service.class
	PROCTALLY_TEST_BUILD=$(BUILD) $(PYTHON) -m pytest -q -s tests/findings/check_findings.py
