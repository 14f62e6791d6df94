# JavaScript, wherever it is in the tree. A .js file is browser code, and a .cjs file is for Node.
# Tests are linted but not type-checked. A .d.ts file declares what the sources take from elsewhere.

JAVASCRIPT_FILES = $(filter %.js %.cjs,$(SOURCE_TREE))
TYPED_JAVASCRIPT = $(filter-out tests/%,$(JAVASCRIPT_FILES)) $(filter %.d.ts,$(SOURCE_TREE))

.PHONY: lint-javascript
LINTS += lint-javascript

# Debian's eslint keeps its modules where only Debian's own build of Node looks by itself.
lint-javascript:
	@NODE_PATH=/usr/share/nodejs:/usr/lib/nodejs eslint --no-eslintrc -c tests/lint/eslint.json -f unix \
		$(JAVASCRIPT_FILES)
	@tsc --allowJs --checkJs --strict --noEmit --target es2020 --moduleResolution node --lib es2020,dom,dom.iterable \
		--typeRoots tests/lint/none $(TYPED_JAVASCRIPT)
