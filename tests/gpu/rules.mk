# NVIDIA's header is not ours to ship. Where neither `make deps test` nor a CUDA toolkit has put one, the
# stand-in is not built, and the tests that need it skip.
NVML_HEADER ?= $(firstword $(wildcard /var/cache/proctally-tests/nvml/targets/*/include/nvml.h \
	$(or $(CUDA_HOME),/usr/local/cuda)/include/nvml.h /usr/include/nvml.h))
NVML_STAND_IN := $(BUILD)/workloads/nvml/libnvidia-ml.so.1 $(BUILD)/workloads/nvml-old/libnvidia-ml.so.1

ifeq ($(NVML_HEADER),)
OWN_TIDY += tests/gpu/stand_in.c
else
TEST_NEEDS += $(NVML_STAND_IN)
BENCH_NEEDS += $(NVML_STAND_IN)
$(BUILD)/tidy/tests/gpu/stand_in.ok: TIDY_FLAGS = -idirafter $(dir $(NVML_HEADER))
endif

$(NVML_STAND_IN): tests/gpu/stand_in.c collectors/gpu/nvml.h
	$(call show,CC,$<)
	@mkdir -p $(@D)
	$(CC) $(PROJECT_CPPFLAGS) -idirafter $(dir $(NVML_HEADER)) $(if $(findstring nvml-old,$@),-DOLD_DRIVER) \
		$(WARNINGS) $(CFLAGS) -fPIC -shared -o $@ $<

# For a host with an NVIDIA GPU and nvidia-smi.
.PHONY: test-gpu
test-gpu: all
	$(PYTEST) -s tests/gpu/check_real_gpu.py
