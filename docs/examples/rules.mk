# The examples are built as a user would build them, against the public header and the shared library.

EXAMPLE_FLAGS = -Wall -Wextra -Wpedantic -Werror -I$(BUILD)/include -L$(BUILD) -Wl,-rpath,'$$ORIGIN/..'
EXAMPLE_NEEDS := $(BUILD)/libproctally.so $(BUILD)/include/proctally.h
TEST_NEEDS += $(BUILD)/examples/cache $(BUILD)/examples/requests

$(BUILD)/examples/%: docs/examples/%.c $(EXAMPLE_NEEDS)
	$(call show,CC,$<)
	@mkdir -p $(@D)
	$(CC) -std=c99 $(EXAMPLE_FLAGS) -o $@ $< -lproctally

$(BUILD)/examples/%: docs/examples/%.cpp $(EXAMPLE_NEEDS)
	$(call show,CXX,$<)
	@mkdir -p $(@D)
	$(CXX) -std=c++11 $(EXAMPLE_FLAGS) -o $@ $< -lproctally

$(BUILD)/tidy/docs/examples/cache.ok: TIDY_FLAGS := -Iworker

.PHONY: lint-examples
LINTS += lint-examples
lint-examples:
	@clang-format --dry-run --Werror docs/examples/*.cpp
	@clang-tidy --quiet docs/examples/*.cpp -- -Iworker 2>/dev/null
