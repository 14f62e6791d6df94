# Release 0.1.0, built from the git history for the tests and benchmarks that compare with it: `make released`.
# Without that history nothing is built, and tests/helpers/released.py has them skip.

RELEASED_COMMIT := 3d861c2ce2347865e331f765d7a0092d9f5d9bdc
RELEASED := $(BUILD)/release
RELEASED_GOALS := $(addprefix build/,proctally proctally-sink libproctally.so python/proctally/libproctally.so \
	python/proctally/__init__.py python/proctally/_native.py)

TEST_GOALS += released
BENCH_NEEDS += released

.PHONY: released
released:
	@if git cat-file -e $(RELEASED_COMMIT) 2>/dev/null; then $(MAKE) $(RELEASED)/built; fi

$(RELEASED)/built:
	$(call show,MAKE,$(RELEASED))
	@rm -rf $(RELEASED) && mkdir -p $(RELEASED)
	git archive $(RELEASED_COMMIT) | tar -x -C $(RELEASED)
	$(MAKE) $(if $(filter 1,$(V)),,-s) -C $(RELEASED) BUILD=build CFLAGS=-O2 CI= SANITIZE= $(RELEASED_GOALS)
	@touch $@
