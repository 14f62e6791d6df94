# Tests, benchmarks and linters. Read after every rules.mk, since it uses their lists.

.PHONY: test test-basics test-build test-chosen-goals unit unit-sanitized sanitized-objects bench demo lint format
.PHONY: lint-format lint-tidy lint-includes lint-functions lint-shell lint-python lint-java

UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/tests/%,$(wildcard tests/unit/test_*.c))
WORKLOADS := $(patsubst tests/workloads/%.c,$(BUILD)/workloads/%,$(wildcard tests/workloads/*.c)) \
	$(patsubst tests/workloads/%.java,$(BUILD)/workloads/%.class,$(wildcard tests/workloads/*.java))

$(BUILD)/tests/%: $(BUILD)/obj/tests/unit/%.o $(ARCHIVES)
	$(call show,LD)
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ -lcmocka $(AGENT_LIBS) $(SINK_LIBS) $(CORE_LIBS)

$(BUILD)/workloads/%: $(BUILD)/obj/tests/workloads/%.o
	$(call show,LD)
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(WORKLOAD_LIBS)

$(BUILD)/workloads/%.class: tests/workloads/%.java
	$(call show,JAVAC,$<)
	javac -Xlint:all -Werror --release 11 -d $(@D) $<

unit: $(UNIT_TESTS)

# The sanitized unit tests and the fuzzers are linked from the same objects. Warnings are left to the ordinary
# build and to clang-tidy.
SANITIZED := BUILD=$(BUILD)/sanitized VARIANT=sanitized CC=clang SANITIZE=address,undefined,fuzzer-no-link WARNINGS=-w

sanitized-objects:
	@$(MAKE) $(SANITIZED) archives

unit-sanitized: sanitized-objects
	@$(MAKE) $(SANITIZED) unit

TEST_GOALS += unit unit-sanitized
test-basics: all $(WORKLOADS) $(TEST_NEEDS)
test-build: test-basics $(TEST_GOALS)

# The tests mostly wait, so more of them run at once than there are cores.
TEST_JOBS ?= $(shell expr $(JOBS) + 2)
PYTEST = PROCTALLY_TEST_BUILD=$(BUILD) $(PYTHON) -m pytest -q

# TESTS narrows the run: make test TESTS='tests/e2e/run/test_signals.py -k term'
# pytest then first collects those tests, and lists the goals that they are marked as needing.
test: $(if $(TESTS),test-chosen-goals,test-build)
	$(PYTEST) -n $(TEST_JOBS) $(TESTS)

test-chosen-goals: test-basics
	@PROCTALLY_TEST_GOALS=$(BUILD)/test-goals $(PYTEST) --collect-only $(TESTS) >$(BUILD)/test-goals.log 2>&1 \
		|| { cat $(BUILD)/test-goals.log; exit 1; }
	@test ! -s $(BUILD)/test-goals || $(MAKE) $$(cat $(BUILD)/test-goals)

# BENCHES narrows the run: make bench BENCHES=sink
BENCHES ?= $(patsubst tests/bench/bench_%.py,%,$(sort $(wildcard tests/bench/bench_*.py)))
bench: all $(WORKLOADS) $(BENCH_NEEDS)
	@status=0; for name in $(BENCHES); do \
		PROCTALLY_TEST_BUILD=$(BUILD) PYTHONPATH=tests:tests/helpers $(PYTHON) tests/bench/bench_$$name.py || status=1; \
	done; exit $$status

demo: all $(BUILD)/workloads/Allocate.class
	@tests/demo $(BUILD)

SOURCE_TREE := $(shell find .ci $(FOLDERS) -type f ! -name '*.pyc')
C_FILES := $(filter %.c %.h,$(SOURCE_TREE))
SHELL_FILES = $(shell grep -lE '^\#!.*(/| )(ba)?sh$$' $(filter-out %.md,$(SOURCE_TREE)))

lint: lint-format lint-includes lint-functions lint-shell lint-python lint-java lint-tidy $(LINTS)

format:
	clang-format -i $(C_FILES)

lint-format:
	@clang-format --dry-run --Werror $(C_FILES)

lint-tidy: $(patsubst %.c,$(BUILD)/tidy/%.ok,$(filter-out $(OWN_TIDY),$(filter %.c,$(C_FILES))))

# With its default budget, the analyzer spends minutes in the expansions of uthash.
ANALYZER_BUDGET := -Xclang -analyzer-config -Xclang max-nodes=40000

$(BUILD)/tidy/%.ok: %.c .clang-tidy | $(GENERATED)
	$(call show,TIDY,$<)
	@mkdir -p $(@D)
	@clang-tidy --quiet $< -- $(PROJECT_CPPFLAGS) $(ANALYZER_BUDGET) $(TIDY_FLAGS) >$@.log 2>&1 \
		|| { cat $@.log; exit 1; }
	@clang $(PROJECT_CPPFLAGS) $(TIDY_FLAGS) -w -MM -MP -MT $@ -MF $@.d $<
	@touch $@

lint-includes:
	@$(PYTHON) -B tests/lint/check_includes.py

lint-functions:
	@$(PYTHON) -B tests/lint/check_functions.py

lint-shell:
	@shellcheck $(SHELL_FILES)

lint-python:
	@$(PYTHON) -m flake8 $(filter %.py,$(SOURCE_TREE))

lint-java:
	@checkstyle -c tests/lint/checkstyle.xml $(filter %.java,$(SOURCE_TREE))
