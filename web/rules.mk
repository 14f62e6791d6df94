# The web page is one file, so its modules are joined into one script: each after those that it imports, and less
# its `import` lines. Top-level names must therefore differ between modules.

WEB_MODULES := $(patsubst %,web/%.js,dom units address parts table view_path list_path sink)
WEB_MODULES += $(patsubst %,web/%.js,chart_values plot chart_range timeline chart run_tables run_panels run)

WEB_MODULES += $(patsubst %,web/%.js,freshness scroll list_parts neighbours trend_plot trend)
WEB_MODULES += $(patsubst %,web/%.js,jobs job comparison usage main)
WEB_STYLES := web/style.css web/run.css web/lists.css

WEB_FIRST := web/first_request.js
WEB_SCRIPT := $(BUILD)/generated/web.js
WEB_STYLE := $(BUILD)/generated/web.css
WEB_LIBRARY := $(BUILD)/generated/dygraph.js
GENERATED += $(BUILD)/generated/web_hashes.h

$(WEB_SCRIPT): $(WEB_MODULES)
	$(call show,GEN)
	@mkdir -p $(@D)
	sed -e '/^import .*;$$/d' -e '/^import /,/;$$/d' -e 's/^export //' $^ >$@

$(WEB_STYLE): $(WEB_STYLES)
	$(call show,GEN)
	@mkdir -p $(@D)
	cat $^ >$@

# The chart library. Its licence goes with it, as a comment, into every page and every saved report. It is
# wrapped in a function, so that a view with no chart opens without running it.
DYGRAPHS ?= /usr/share/javascript/dygraphs/dygraph.min.js
DYGRAPHS_LICENCE ?= /usr/share/doc/libjs-dygraphs/copyright

$(WEB_LIBRARY): web/rules.mk $(wildcard $(DYGRAPHS) $(DYGRAPHS_LICENCE))
	$(call show,GEN)
	@mkdir -p $(@D)
	@test -f $(DYGRAPHS) || { echo "Dygraphs 2 is not at $(DYGRAPHS). Install libjs-dygraphs," \
		"or give its files as DYGRAPHS=dygraph.min.js DYGRAPHS_LICENCE=LICENSE.txt." >&2; exit 1; }
	sed -e 's|^|// |' $(DYGRAPHS_LICENCE) >$@
	@echo 'function defineDygraph() {' >>$@
	sed -e '/^\/\/# sourceMappingURL/d' $(DYGRAPHS) >>$@
	@printf '\n}\n' >>$@

web_hash = sha256-$$(sha256sum <$(1) | cut -c-64 | tr a-f A-F | basenc -d --base16 | base64)

$(BUILD)/generated/web_hashes.h: $(WEB_FIRST) $(WEB_LIBRARY) $(WEB_SCRIPT) $(WEB_STYLE)
	$(call show,GEN)
	@printf '#define WEB_%s_FILE "%s"\n#define WEB_%s_HASH "%s"\n' \
		FIRST $(WEB_FIRST) FIRST $(call web_hash,$(WEB_FIRST)) \
		LIBRARY $(WEB_LIBRARY) LIBRARY $(call web_hash,$(WEB_LIBRARY)) \
		SCRIPT $(WEB_SCRIPT) SCRIPT $(call web_hash,$(WEB_SCRIPT)) \
		STYLE $(WEB_STYLE) STYLE $(call web_hash,$(WEB_STYLE)) >$@
