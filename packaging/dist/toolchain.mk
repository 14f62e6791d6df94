# The compiler of a tarball's own make; see rules.mk. glibc's headers and libraries come before Debian's, and
# none come from this host. The flags are part of CC so that every rule gets them.

TRIPLET := $(DIST_ARCH)-linux-gnu
DIST_GLIBC := $(DIST)/$(DIST_ARCH)/glibc
DIST_DEBIAN := $(DIST)/$(DIST_ARCH)/debian
DIST_HEADERS := $(addprefix $(DIST_DEBIAN)/usr/include,/$(TRIPLET) /)

override CC := $(TRIPLET)-gcc --sysroot=$(DIST_GLIBC) -B$(DIST_GLIBC)/usr/lib64 -nostdinc \
	$(addprefix -isystem,$(shell $(TRIPLET)-gcc -print-file-name=include) $(DIST_GLIBC)/usr/include $(DIST_HEADERS)) \
	-L$(DIST_GLIBC)/usr/lib64 -L$(DIST_DEBIAN)/usr/lib/$(TRIPLET)
override LD := $(TRIPLET)-ld
override AR := $(TRIPLET)-ar
override OBJCOPY := $(TRIPLET)-objcopy

# Debian's libraries name symbols of its newer glibc, until they are bundled.
override LDFLAGS += -Wl,--allow-shlib-undefined

# A tarball has every part, or is not made.
override BPF := yes
BPF_INCLUDES := $(addprefix -idirafter,$(DIST_HEADERS))
