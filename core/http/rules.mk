# libcurl and snappy are loaded at run time, so only remote write's protobuf is linked.

REMOTE_WRITE_PB := $(BUILD)/generated/remote_write.pb-c

GENERATED += $(REMOTE_WRITE_PB).h
CORE_LIBS += -lprotobuf-c

$(REMOTE_WRITE_PB).c $(REMOTE_WRITE_PB).h &: core/format/prometheus/remote_write.proto
	$(call show,PROTOC,$<)
	@mkdir -p $(@D)
	protoc-c --proto_path=$(<D) --c_out=$(@D) $<

$(BUILD)/obj/remote_write.pb-c.o: $(REMOTE_WRITE_PB).c
	$(call show,CC,$<)
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<

$(BUILD)/obj/core.a: $(BUILD)/obj/remote_write.pb-c.o
