# The page is one file, so its modules are joined into one script: each after those that it imports, and less
# its `import` lines. Top-level names must therefore differ between modules.

PAGE_MODULES := $(patsubst %,web/%.js,dom units address table ticks plot chart parts sink jobs run main)
PAGE_SCRIPT := $(BUILD)/generated/page.js
PAGE_STYLE := web/style.css
GENERATED += $(BUILD)/generated/page_hashes.h

$(PAGE_SCRIPT): $(PAGE_MODULES)
	$(call show,GEN)
	@mkdir -p $(@D)
	sed -e '/^import /d' -e 's/^export //' $^ >$@

page_hash = sha256-$$(sha256sum <$(1) | cut -c-64 | tr a-f A-F | basenc -d --base16 | base64)

$(BUILD)/generated/page_hashes.h: $(PAGE_SCRIPT) $(PAGE_STYLE)
	$(call show,GEN)
	@printf '#define PAGE_%s_FILE "%s"\n#define PAGE_%s_HASH "%s"\n' \
		SCRIPT $(PAGE_SCRIPT) SCRIPT $(call page_hash,$(PAGE_SCRIPT)) \
		STYLE $(PAGE_STYLE) STYLE $(call page_hash,$(PAGE_STYLE)) >$@
