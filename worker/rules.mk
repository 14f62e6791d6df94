# What runs inside workers: position-independent, on libc alone, and exporting only what it declares public.

PREFIX ?= /usr/local
OBJCOPY ?= objcopy
LIBRARY_SONAME := libproctally.so.1
LIBRARY_SOURCES := $(wildcard worker/lib/*.c) core/shm/shm_file.c
LIBRARY_OBJECTS := $(LIBRARY_SOURCES:%.c=$(BUILD)/obj/pic/%.o)

# The agent looks for the probes in lib/proctally, beside itself or one folder up.
PROBE_DIR := $(BUILD)/lib/proctally

# Links a probe from its objects and $(BUILD)/obj/pic/library.a, whose names it keeps to itself.
LINK_PROBE = mkdir -p $(@D) && $(LINK) -shared -Wl,-z,nodelete,--exclude-libs,ALL -o $@ $^

ALL += $(addprefix $(BUILD)/,libproctally.a libproctally.so include/proctally.h proctally.pc)

$(BUILD)/obj/pic/%.o: %.c $(BUILD)/obj/features
	$(call show,CC,$<)
	@mkdir -p $(@D)
	$(COMPILE) -D_FILE_OFFSET_BITS=64 -fPIC -fvisibility=hidden -fno-semantic-interposition $(PIC_FLAGS) -c -o $@ $<

# One object with its inner names made local, so that they cannot clash with a program's own.
$(BUILD)/obj/pic/proctally.o: $(LIBRARY_OBJECTS)
	$(call show,LD)
	$(LD) -r -o $@ $^
	$(OBJCOPY) --localize-hidden $@

$(BUILD)/libproctally.a: $(BUILD)/obj/pic/proctally.o
	$(call show,AR)
	@rm -f $@
	$(AR) rcs $@ $^

# The probes also call inner names.
$(BUILD)/obj/pic/library.a: $(LIBRARY_OBJECTS)

$(BUILD)/$(LIBRARY_SONAME): $(LIBRARY_OBJECTS)
	$(call show,LD)
	$(LINK) -shared -Wl,-soname,$(LIBRARY_SONAME),-z,nodelete,-z,now,-Bsymbolic-functions -o $@ $^

$(BUILD)/libproctally.so: $(BUILD)/$(LIBRARY_SONAME)
	$(call show,LN)
	ln -sf $(LIBRARY_SONAME) $@

$(BUILD)/include/proctally.h: worker/proctally.h
	$(call show,COPY)
	install -D -m 644 $< $@

$(BUILD)/proctally.pc: worker/proctally.pc.in Makefile
	$(call show,GEN)
	@mkdir -p $(@D)
	sed 's/@VERSION@/$(VERSION)/' $< >$@

# The Node probe.
ALL += $(PROBE_DIR)/node/probe.cjs $(PROBE_DIR)/node/probe.node

$(PROBE_DIR)/node/probe.cjs: worker/node/probe.cjs
	$(call show,COPY)
	install -D -m 644 $< $@

$(PROBE_DIR)/node/probe.node: $(BUILD)/obj/pic/worker/node/addon.o $(BUILD)/obj/pic/library.a
	$(call show,LD)
	$(LINK_PROBE) -ldl

# The Python probe, where Python's headers are installed.
PYTHON_HEADERS := $(patsubst -I%,-isystem %,$(shell pkg-config --cflags-only-I python3 2>/dev/null))
ALL += $(if $(PYTHON_HEADERS),$(PROBE_DIR)/python/sitecustomize.py $(PROBE_DIR)/python/_proctally_probe.abi3.so)

$(PROBE_DIR)/python/sitecustomize.py: worker/python/probe/sitecustomize.py
	$(call show,COPY)
	install -D -m 644 $< $@

$(BUILD)/obj/pic/worker/python/probe/module.o: PIC_FLAGS := $(PYTHON_HEADERS)
$(BUILD)/tidy/worker/python/probe/module.ok: TIDY_FLAGS := $(PYTHON_HEADERS)
$(PROBE_DIR)/python/_proctally_probe.abi3.so: $(BUILD)/obj/pic/worker/python/probe/module.o \
		$(BUILD)/obj/pic/library.a
	$(call show,LD)
	$(LINK_PROBE)

# The Python module, for PYTHONPATH=build/python.
PYTHON_MODULE := $(addprefix proctally/,__init__.py _native.py py.typed libproctally.so)
PYTHON_SITE ?= $(PREFIX)/lib/python3/dist-packages
ALL += $(addprefix $(BUILD)/python/,$(PYTHON_MODULE))

$(BUILD)/python/proctally/libproctally.so: $(BUILD)/$(LIBRARY_SONAME)
	$(call show,COPY)
	install -D -m 644 $< $@

$(BUILD)/python/%: worker/python/%
	$(call show,COPY)
	install -D -m 644 $< $@

.PHONY: install-worker lint-mypy
install-worker: all
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/include" $(BUILD)/include/proctally.h
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/lib" $(BUILD)/libproctally.a $(BUILD)/$(LIBRARY_SONAME)
	ln -sf $(LIBRARY_SONAME) "$(DESTDIR)$(PREFIX)/lib/libproctally.so"
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/lib/pkgconfig" $(BUILD)/proctally.pc
	for file in $(patsubst $(BUILD)/%,%,$(filter $(PROBE_DIR)/%,$(ALL))); do \
		install -D -m 644 $(BUILD)/$$file "$(DESTDIR)$(PREFIX)/$$file" || exit; \
	done
	install -D -m 644 -t "$(DESTDIR)$(PYTHON_SITE)/proctally" $(addprefix $(BUILD)/python/,$(PYTHON_MODULE))

LINTS += lint-mypy
lint-mypy:
	@MYPYPATH=worker/python/probe $(PYTHON) -m mypy --strict --no-error-summary \
		--cache-dir $(BUILD)/mypy worker/python/proctally worker/python/setup.py \
		worker/python/probe/sitecustomize.py $(wildcard docs/examples/*.py tests/lint/c*.py)

# The tests that use the library, and one with it under ThreadSanitizer.
$(addprefix $(BUILD)/,tests/test_library workloads/publish workloads/orphan workloads/library_costs): $(BUILD)/libproctally.a
TEST_GOALS += library-tsan
BENCH_NEEDS += $(BUILD)/workloads/library_costs-shared

.PHONY: library-tsan
library-tsan: $(BUILD)/workloads/publish-tsan

$(BUILD)/workloads/publish-tsan: tests/workloads/publish.c $(LIBRARY_SOURCES) $(BUILD)/libproctally.a
	$(call show,CC,$<)
	@mkdir -p $(@D)
	$(CC) $(PROJECT_CPPFLAGS) -O1 -g -fsanitize=thread -pthread -o $@ $(filter %.c,$^)

$(BUILD)/workloads/library_costs-shared: $(BUILD)/obj/tests/workloads/library_costs.o $(BUILD)/libproctally.so
	$(call show,LD)
	@mkdir -p $(@D)
	$(LINK) -Wl,-rpath,'$$ORIGIN/..' -o $@ $^
