# What differs between the libraries of one host and another's.

# procps 4 has libproc2. Before that, the library was libprocps.
PROCPS ?= $(shell pkg-config --exists libproc2 || ! pkg-config --exists libprocps && echo libproc2 || echo libprocps)
PROCPS := $(PROCPS)
PROJECT_CPPFLAGS += $(if $(filter libprocps,$(PROCPS)),-DHAVE_LIBPROCPS=1) \
	$(patsubst -I%,-isystem %,$(shell pkg-config --silence-errors --cflags-only-I $(PROCPS)))
AGENT_LIBS += $(shell pkg-config --silence-errors --libs $(PROCPS))

# The code that runs inside workers is in obj/pic, and does without these functions.
GLIBC_MINOR := $(shell echo __GLIBC_MINOR__ | $(CC) $(CPPFLAGS) -include features.h -E -P - 2>/dev/null)
ifneq ($(filter 28 29 30 31 32 33,$(GLIBC_MINOR)),)
$(foreach folder,agent collectors core kernel sink tests/unit,$(BUILD)/obj/$(folder)/%.o): \
	PROJECT_CPPFLAGS += -include core/base/old_glibc.h
endif

# Each is pkg-config's name for a library, and the oldest version that will do. The sink's are checked apart,
# so that `make build/proctally` works on a host that can build only the agent. Some builds of libproc2 give
# their version as UNKNOWN.
NEEDED_agent := $(if $(filter libprocps,$(PROCPS)),libprocps:3.3,libproc2:any) jansson:2.11 libcurl:7.66 \
	libpcre2-8:10 libprotobuf-c:1.3 smartcols:2.31 yajl:2.1 yaml-0.1:0.1 zlib:1.2
NEEDED_sink := libmicrohttpd:0.9.74 sqlite3:3.35

.PHONY: libraries-agent libraries-sink
libraries-agent libraries-sink: libraries-%:
	@packaging/check-libraries $* '$(GLIBC_MINOR)' $(NEEDED_$*)

$(call objects,agent collectors core kernel sink): | libraries-agent
$(call objects,sink): | libraries-sink
