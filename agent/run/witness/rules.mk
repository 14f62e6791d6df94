# The program that tells `run` which signals went to its whole process group.

WITNESS := $(BUILD)/lib/proctally/signal-witness
ALL += $(WITNESS)

$(WITNESS): $(BUILD)/obj/agent/run/witness/main.o $(call objects,kernel/procfs) $(BUILD)/obj/core.a
	$(call show,LD)
	@mkdir -p $(@D)
	$(LINK) -o $@ $^

$(BUILD)/proctally: | $(WITNESS)

.PHONY: install-witness
install: install-witness
install-witness: $(WITNESS)
	install -D -t $(STAGE)/lib/proctally $<
