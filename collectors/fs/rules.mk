ifeq ($(BPF),yes)
$(BUILD)/obj/collectors/fs/rows.o: $(BUILD)/bpf/fs.bpf.o
$(BUILD)/bpf/fs.bpf.o: collectors/bpf/fs_calls.h collectors/bpf/fs_shared.h
endif
