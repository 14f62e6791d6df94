# The marks of `runs` on real jobs with the machine's own noise. `make test` tries them on written reports.
.PHONY: test-baseline
test-baseline: all
	PROCTALLY_TEST_BUILD=$(BUILD) $(PYTHON) -m pytest -q -s tests/baseline/check_marks.py
