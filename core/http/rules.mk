# libcurl and snappy are loaded at run time, so only the protobuf of remote write and OTLP is linked.

PROTOBUFS := remote_write otlp
vpath %.proto core/format/prometheus core/format/otlp

GENERATED += $(PROTOBUFS:%=$(BUILD)/generated/%.pb-c.h)
CORE_LIBS += -lprotobuf-c

$(BUILD)/generated/%.pb-c.c $(BUILD)/generated/%.pb-c.h: %.proto
	$(call show,PROTOC,$<)
	@mkdir -p $(@D)
	protoc-c --proto_path=$(<D) --c_out=$(@D) $<

$(BUILD)/obj/%.pb-c.o: $(BUILD)/generated/%.pb-c.c
	$(call show,CC,$<)
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<

$(BUILD)/obj/core.a: $(PROTOBUFS:%=$(BUILD)/obj/%.pb-c.o)
