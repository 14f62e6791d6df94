# What runs inside workers: position-independent, on libc alone, and exporting only what it declares public.

PREFIX ?= /usr/local
OBJCOPY ?= objcopy
LIBRARY_SONAME := libproctally.so.1
LIBRARY_SOURCES := $(wildcard collectors/inproc/library/*.c) core/model/page.c
LIBRARY_OBJECTS := $(LIBRARY_SOURCES:%.c=$(BUILD)/obj/pic/%.o)

# The agent looks for the probes in lib/proctally, beside itself or one folder up.
PROBE_DIR := $(BUILD)/lib/proctally

# Links a probe from its objects and $(BUILD)/libproctally.a, whose names it keeps to itself.
LINK_PROBE = mkdir -p $(@D) && $(LINK) -shared -Wl,-z,nodelete,--exclude-libs,ALL -o $@ $^

ALL += $(addprefix $(BUILD)/,libproctally.a libproctally.so include/proctally.h)

$(BUILD)/obj/pic/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) -D_FILE_OFFSET_BITS=64 -fPIC -fvisibility=hidden -fno-semantic-interposition $(PIC_FLAGS) -c -o $@ $<

# One object with its inner names made local, so that they cannot clash with a program's own.
$(BUILD)/obj/pic/proctally.o: $(LIBRARY_OBJECTS)
	$(LD) -r -o $@ $^
	$(OBJCOPY) --localize-hidden $@

$(BUILD)/libproctally.a: $(BUILD)/obj/pic/proctally.o
	@rm -f $@
	$(AR) rcs $@ $^

$(BUILD)/$(LIBRARY_SONAME): $(LIBRARY_OBJECTS)
	$(LINK) -shared -Wl,-soname,$(LIBRARY_SONAME),-z,nodelete,-z,now,-Bsymbolic-functions -o $@ $^

$(BUILD)/libproctally.so: $(BUILD)/$(LIBRARY_SONAME)
	ln -sf $(LIBRARY_SONAME) $@

$(BUILD)/include/proctally.h: collectors/inproc/proctally.h
	install -D -m 644 $< $@
