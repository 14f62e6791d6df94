$(BUILD)/workloads/traffic $(BUILD)/workloads/uring: WORKLOAD_LIBS := -static -luring

ifeq ($(BPF),yes)
$(BUILD)/obj/collectors/fs/rows.o: $(BUILD)/bpf/fs.bpf.o
$(BUILD)/bpf/fs.bpf.o: kernel/bpf/fs_calls.h kernel/bpf/fs_shared.h

BENCH_NEEDS += $(BUILD)/bench/call_costs
$(BUILD)/bench/call_costs: $(BUILD)/obj/tests/bench/call_costs.o
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ -lbpf
endif
