# The library that `run --trace-fs` preloads. There is a copy for each name that the loader may put in place of
# $PLATFORM, and an empty library for 32-bit programs.

IO_MACHINE := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))
IO_PLATFORMS_x86_64 := x86_64 haswell xeon_phi
IO_PLATFORMS_aarch64 := aarch64
IO_EMPTY_PLATFORMS_x86_64 := i686 i586

io_libraries = $(foreach platform,$(1),$(BUILD)/lib/proctally/libc/$(platform)/libproctally-io.so)
IO_LIBRARIES := $(call io_libraries,$(IO_PLATFORMS_$(IO_MACHINE)))
IO_EMPTY_LIBRARIES := $(call io_libraries,$(IO_EMPTY_PLATFORMS_$(IO_MACHINE)))
IO_OBJECTS := $(patsubst %.c,$(BUILD)/obj/pic/%.o,$(wildcard worker/libc/*.c))
IO_VERSIONS := $(wildcard worker/libc/$(IO_MACHINE).map)

ALL += $(IO_LIBRARIES) $(IO_EMPTY_LIBRARIES)

.PHONY: io-library
io-library: $(IO_LIBRARIES) $(IO_EMPTY_LIBRARIES)

# Freestanding, so that the compiler adds no calls to memcpy. It runs before any sanitizer is ready.
$(IO_OBJECTS): PIC_FLAGS := -ffreestanding -fno-plt -fno-sanitize=all -U_FORTIFY_SOURCE -U_FILE_OFFSET_BITS -U_TIME_BITS

# Fewer segments make every process start sooner.
$(BUILD)/obj/pic/libproctally-io.so: $(IO_OBJECTS) $(IO_VERSIONS)
	$(call show,LD)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,--as-needed,--gc-sections,-z,initfirst,-z,now,-z,noseparate-code \
		$(IO_VERSIONS:%=-Wl,--version-script=%) -o $@ $(IO_OBJECTS)

$(IO_LIBRARIES): $(BUILD)/obj/pic/libproctally-io.so
	$(call show,COPY)
	install -D -m 644 $< $@

$(IO_EMPTY_LIBRARIES):
	$(call show,LD)
	@mkdir -p $(@D)
	$(CC) -m32 -shared -nostdlib -Wl,-z,noexecstack -o $@ -xc /dev/null
