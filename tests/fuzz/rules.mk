# Each tests/fuzz/fuzz_NAME.c is a libFuzzer target, with optional seeds in tests/fuzz/seeds/NAME/.
# `make test` runs each briefly. For longer: make fuzz FUZZERS='key document' FUZZ_SECONDS=600

FUZZ_NAMES := $(patsubst tests/fuzz/fuzz_%.c,%,$(sort $(wildcard tests/fuzz/fuzz_*.c)))
FUZZERS ?= $(FUZZ_NAMES)
FUZZ_SECONDS ?= 300
TEST_GOALS += fuzz-build

.PHONY: fuzz fuzz-build

fuzz-build: sanitized-objects
	@$(MAKE) $(SANITIZED) $(FUZZERS:%=$(BUILD)/sanitized/fuzz_%)

$(FUZZ_NAMES:%=$(BUILD)/fuzz_%): $(BUILD)/%: $(BUILD)/obj/tests/fuzz/%.o \
		$(addprefix $(BUILD)/obj/,agent.a collectors.a core.a)
	$(call show,LD)
	$(LINK) -fsanitize=fuzzer -o $@ $^ $(AGENT_LIBS) $(CORE_LIBS)

# The corpus grows from run to run. An input that fails is saved in build/fuzz; pass it to
# build/sanitized/fuzz_NAME to see the failure again.
fuzz: fuzz-build
	@set -e; for name in $(FUZZERS); do \
		mkdir -p $(BUILD)/fuzz/corpus/$$name; \
		$(BUILD)/sanitized/fuzz_$$name -max_total_time=$(FUZZ_SECONDS) -timeout=20 -verbosity=0 -print_final_stats=1 \
			-artifact_prefix=$(BUILD)/fuzz/$$name- $(BUILD)/fuzz/corpus/$$name \
			$$(test ! -d tests/fuzz/seeds/$$name || echo tests/fuzz/seeds/$$name); \
	done
