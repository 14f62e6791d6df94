# Real Slurm, MPI launchers, torchrun and Snakemake. TESTS narrows the run: make test-slurm TESTS='-k array'

.PHONY: test-slurm
test-slurm: all $(BUILD)/workloads/load
	PROCTALLY_TEST_BUILD=$(BUILD) tests/slurm/with-cluster \
		$(PYTHON) -m pytest -q -o 'python_files=check_*.py' tests/slurm $(TESTS)
