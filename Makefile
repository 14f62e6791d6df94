# A folder with build steps of its own keeps them in a rules.mk, which may add to these lists:
#   ALL          built by `make`
#   GENERATED    needed before any compile
#   TEST_NEEDS   built before any test
#   TEST_GOALS   slow to build, so `make test TESTS=...` builds one only for a test marked `needs("GOAL")`
#   BENCH_NEEDS  built before `make bench`
#   LINTS        run by `make lint`
#   OWN_TIDY     C files that need their own clang-tidy flags

VERSION := 0.1.0
BUILD ?= build
PYTHON ?= /usr/bin/python3
CFLAGS ?= -O2 -g
JOBS ?= $(shell nproc)

# A recipe starts with $(call show,CC,$<), which prints one short line. V=1 prints the commands in its place, and
# `make -s` prints neither. VARIANT names a second build of the same files, such as the sanitized one.
ifneq ($(V),1)
.SILENT:
ifeq ($(findstring s,$(firstword -$(MAKEFLAGS))),)
show = $(info $(1) $(or $(2),$@)$(if $(VARIANT), ($(VARIANT))))
endif
endif

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:
MAKEFLAGS += --no-print-directory --no-builtin-rules

ifneq ($(filter deps,$(MAKECMDGOALS)),)
# The rest of this file asks pkg-config what is installed, so the other goals get a make of their own.
LATER := $(filter-out deps,$(MAKECMDGOALS))
.PHONY: deps $(LATER)
deps:
	@packaging/install-deps $(LATER)
	$(if $(LATER),@$(MAKE) $(if $(filter -j%,$(MAKEFLAGS)),,-j$(JOBS)) $(LATER))
$(LATER): deps
	@:
else

ifeq ($(MAKELEVEL)$(filter -j%,$(MAKEFLAGS)),0)
MAKEFLAGS += -j$(JOBS)
endif

WARNINGS := -Wall -Wextra -Wconversion -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes \
	-Wno-missing-field-initializers $(if $(CI),-Werror)
SANITIZER_FLAGS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -O1)
PROJECT_CPPFLAGS := -std=gnu17 -D_GNU_SOURCE -DPROCTALLY_VERSION='"$(VERSION)"' -I. -I$(BUILD)/generated
COMPILE = $(CC) $(PROJECT_CPPFLAGS) $(CPPFLAGS) $(WARNINGS) -pthread -ffunction-sections -fdata-sections \
	$(CFLAGS) $(SANITIZER_FLAGS) -MMD -MP
LINK = $(CC) -pthread $(CFLAGS) $(SANITIZER_FLAGS) -Wl,--as-needed,--gc-sections $(LDFLAGS)

CORE_LIBS := -ljansson -lyajl -lyaml -lsmartcols -lm -ldl
AGENT_LIBS := -lpcre2-8 -lz
SINK_LIBS :=

FOLDERS := agent collectors conf core docs kernel packaging sink tests web worker
sources = $(sort $(shell find $(1) -name '*.c' ! -name '*.bpf.c' ! -name main.c))
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(call sources,$(1)))

ARCHIVES := $(addprefix $(BUILD)/obj/,agent.a sink.a collectors.a core.a)

ALL := $(BUILD)/proctally $(BUILD)/proctally-sink
include $(if $(DIST_ARCH),packaging/dist/toolchain.mk) packaging/libraries.mk
include $(sort $(shell find $(FOLDERS) -name rules.mk))

.PHONY: all archives always clean
all: $(ALL)
archives: $(ARCHIVES)
	@:

# Written only when it changes, so that a new version, compiler or installed library reaches every object.
FEATURES = $(VERSION) $(CC) $(SANITIZE) $(filter -DHAVE_%,$(PROJECT_CPPFLAGS))
$(BUILD)/obj/features: always
	@mkdir -p $(@D)
	@echo '$(FEATURES)' | cmp -s - $@ || echo '$(FEATURES)' >$@

$(BUILD)/obj/%.o: %.c $(BUILD)/obj/features | $(GENERATED)
	$(call show,CC,$<)
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<

$(BUILD)/obj/core.a: $(call objects,core)
$(BUILD)/obj/collectors.a: $(call objects,collectors kernel)
$(BUILD)/obj/agent.a: $(call objects,agent)
$(BUILD)/obj/sink.a: $(call objects,sink)
$(BUILD)/obj/%.a:
	$(call show,AR)
	@rm -f $@
	$(AR) rcsT $@ $^

$(BUILD)/proctally: $(BUILD)/obj/agent/cli/main.o $(call objects,agent collectors kernel) $(BUILD)/obj/core.a
	$(call show,LD)
	$(LINK) -o $@ $^ $(AGENT_LIBS) $(CORE_LIBS)

$(BUILD)/proctally-sink: $(addprefix $(BUILD)/obj/,sink/main.o sink.a core.a)
	$(call show,LD)
	$(LINK) -o $@ $^ $(SINK_LIBS) $(CORE_LIBS)

clean:
	rm -rf $(BUILD)

include tests/checks.mk
-include $(shell find $(BUILD)/obj $(BUILD)/tidy -name '*.d' 2>/dev/null)
endif
