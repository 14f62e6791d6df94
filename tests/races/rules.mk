# The agent and the sink under ThreadSanitizer, for test_races.py.

TEST_GOALS += programs-tsan

.PHONY: programs-tsan
programs-tsan:
	@$(MAKE) BUILD=$(BUILD)/tsan VARIANT=tsan SANITIZE=thread WARNINGS=-w \
		$(addprefix $(BUILD)/tsan/,proctally proctally-sink planted_race.so)

$(BUILD)/planted_race.so: $(BUILD)/obj/pic/tests/races/planted_race.o
	$(call show,LD)
	$(LINK) -shared -o $@ $^

ifeq ($(SANITIZE),thread)
$(BUILD)/proctally $(BUILD)/proctally-sink: $(BUILD)/obj/tests/races/clockjoin.o
endif
