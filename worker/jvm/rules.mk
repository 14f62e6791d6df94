# The JVM probe, where a JDK's headers are installed.
JDK_HOME ?= $(or $(JAVA_HOME),$(patsubst %/bin/javac,%,$(realpath $(shell command -v javac))))
JVM_SOURCES := $(wildcard worker/jvm/*.c)
JVM_OBJECTS := $(JVM_SOURCES:%.c=$(BUILD)/obj/pic/%.o)
JVM_SONAME := proctally-jvm.so
JVM_FLAGS := -isystem $(JDK_HOME)/include -isystem $(JDK_HOME)/include/linux -DJVM_SONAME='"$(JVM_SONAME)"'

ALL += $(if $(wildcard $(JDK_HOME)/include/jvmti.h),$(BUILD)/lib/proctally/jvm.so)

$(JVM_OBJECTS): PIC_FLAGS := $(JVM_FLAGS)
$(JVM_SOURCES:%.c=$(BUILD)/tidy/%.ok): TIDY_FLAGS := $(JVM_FLAGS)
$(BUILD)/lib/proctally/jvm.so: $(JVM_OBJECTS) $(BUILD)/obj/pic/library.a
	$(call show,LD)
	$(LINK_PROBE) -Wl,-soname,$(JVM_SONAME) -ldl

# For the tests on JDK 8. Newer compilers warn that the release is obsolete.
TEST_NEEDS += $(BUILD)/workloads/jdk-8/Allocate.class
$(BUILD)/workloads/jdk-8/%.class: tests/workloads/%.java
	$(call show,JAVAC,$<)
	javac -Xlint:all,-options -Werror --release 8 -d $(@D) $<
