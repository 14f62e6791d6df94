# The web page is one file, so its modules are joined into one script: each after those that it imports, and less
# its `import` lines. Top-level names must therefore differ between modules.

WEB_MODULES := $(patsubst %,web/%.js,dom units address view_path)
WEB_MODULES += $(patsubst %,web/%.js,parts table ticks plot chart run)

WEB_MODULES += $(patsubst %,web/%.js,sink jobs main)
WEB_STYLES := web/style.css

WEB_SCRIPT := $(BUILD)/generated/web.js
WEB_STYLE := $(BUILD)/generated/web.css
GENERATED += $(BUILD)/generated/web_hashes.h

$(WEB_SCRIPT): $(WEB_MODULES)
	$(call show,GEN)
	@mkdir -p $(@D)
	sed -e '/^import /d' -e 's/^export //' $^ >$@

$(WEB_STYLE): $(WEB_STYLES)
	$(call show,GEN)
	@mkdir -p $(@D)
	cat $^ >$@

web_hash = sha256-$$(sha256sum <$(1) | cut -c-64 | tr a-f A-F | basenc -d --base16 | base64)

$(BUILD)/generated/web_hashes.h: $(WEB_SCRIPT) $(WEB_STYLE)
	$(call show,GEN)
	@printf '#define WEB_%s_FILE "%s"\n#define WEB_%s_HASH "%s"\n' \
		SCRIPT $(WEB_SCRIPT) SCRIPT $(call web_hash,$(WEB_SCRIPT)) \
		STYLE $(WEB_STYLE) STYLE $(call web_hash,$(WEB_STYLE)) >$@
