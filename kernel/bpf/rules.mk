# The kernel programs need clang and libbpf. Without them, or with BPF=no, the agent is built without.
CLANG ?= clang
BPF ?= $(shell command -v $(CLANG) >/dev/null && pkg-config --atleast-version=1.0 libbpf && echo yes)
BPF_SOURCES := $(wildcard kernel/bpf/*.bpf.c)
OWN_TIDY += $(BPF_SOURCES)

ifeq ($(BPF),yes)
BPF_INCLUDES ?= -idirafter /usr/include/$(shell $(CC) -print-multiarch)
BPF_FLAGS := -target bpf -mcpu=v3 -O2 -g -Wall $(if $(CI),-Werror) -I. $(BPF_INCLUDES) \
	-fdebug-prefix-map=$(CURDIR)=.
PROJECT_CPPFLAGS += -DHAVE_BPF=1 -DBPF_OBJECT_FOLDER='"$(BUILD)/bpf"'
AGENT_LIBS += -lbpf
LINTS += $(patsubst kernel/bpf/%.c,$(BUILD)/tidy/bpf/%.ok,$(BPF_SOURCES))

$(BUILD)/bpf/%.bpf.o: kernel/bpf/%.bpf.c $(wildcard kernel/bpf/*.bpf.h) kernel/bpf/shared.h
	$(call show,BPF,$<)
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -c -o $@ $<

$(BUILD)/obj/kernel/bpf/tracer.o: $(BUILD)/bpf/lifecycle.bpf.o

$(BUILD)/tidy/bpf/%.ok: kernel/bpf/%.c .clang-tidy
	$(call show,TIDY,$<)
	@mkdir -p $(@D)
	@clang-tidy --quiet $< -- $(BPF_FLAGS) >$@.log 2>&1 || { cat $@.log; exit 1; }
	@touch $@
endif

# The filesystem programs, and the workloads and the benchmark that try them.
$(BUILD)/workloads/traffic $(BUILD)/workloads/uring: WORKLOAD_LIBS := -static -luring

ifeq ($(BPF),yes)
$(BUILD)/obj/kernel/bpf/fs_tracer.o: $(BUILD)/bpf/fs.bpf.o
$(BUILD)/bpf/fs.bpf.o: kernel/bpf/fs_calls.h kernel/bpf/fs_shared.h

BENCH_NEEDS += $(BUILD)/bench/call_costs
$(BUILD)/bench/call_costs: $(BUILD)/obj/tests/bench/call_costs.o
	$(call show,LD)
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ -lbpf
endif
