TEST_NEEDS += $(BUILD)/workloads/clock_step.so

$(BUILD)/workloads/clock_step.so: tests/clock/step.c
	$(call show,CC,$<)
	@mkdir -p $(@D)
	$(CC) $(PROJECT_CPPFLAGS) $(WARNINGS) $(CFLAGS) -fPIC -shared -o $@ $<
