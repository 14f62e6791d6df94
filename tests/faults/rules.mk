# The long form of the fault test: make test-faults SEED=7 FAULTS=200. `make test` runs the short form.

FAULTS ?= 1000

.PHONY: test-faults

$(BUILD)/workloads/steady: $(BUILD)/libproctally.a

test-faults: all $(addprefix $(BUILD)/workloads/,steady clock_step.so)
	@PROCTALLY_TEST_BUILD=$(BUILD) PYTHONPATH=tests:tests/helpers $(PYTHON) -m faults --faults $(FAULTS) \
		$(if $(SEED),--seed $(SEED)) --kinds '$(KINDS)' --limit 1
