# The generated parts of the manual, installation, and packages.

PREFIX ?= /usr/local
SYSCONFDIR ?= $(if $(filter /usr /usr/local,$(PREFIX)),,$(PREFIX))/etc
UNITDIR ?= $(PREFIX)/lib/systemd/system

GENERATOR := $(or $(HOST_GENERATOR),$(BUILD)/generator)
REFERENCES := $(notdir $(basename $(wildcard docs/templates/*.in)))
MAN_PAGES := $(patsubst docs/%.in,$(BUILD)/%,$(wildcard docs/man/*.in))
PROGRAMS := proctally proctally-sink
BASH_COMPLETIONS := $(PROGRAMS:%=$(BUILD)/completions/bash/%)
ZSH_COMPLETIONS := $(PROGRAMS:%=$(BUILD)/completions/zsh/_%)

ALL += $(MAN_PAGES) $(BASH_COMPLETIONS) $(ZSH_COMPLETIONS)
LINTS += lint-docs lint-completions

.PHONY: docs lint-docs lint-completions install deb

$(BUILD)/generator: $(call objects,packaging/generator) $(BUILD)/obj/packaging/generator/main.o $(ARCHIVES)
	$(call show,LD)
	$(LINK) -o $@ $^ $(AGENT_LIBS) $(SINK_LIBS) $(CORE_LIBS)

GENERATE = mkdir -p $(@D) && cat $(filter-out $(GENERATOR),$^) | $(GENERATOR) >$@

$(BUILD)/man/%: docs/man/%.in $(GENERATOR)
	$(call show,GEN)
	$(GENERATE)

$(BUILD)/references/%: docs/templates/%.in $(GENERATOR)
	$(call show,GEN)
	$(GENERATE)

$(BUILD)/completions/bash/%: packaging/completions/common.bash packaging/completions/%.bash.in $(GENERATOR)
	$(call show,GEN)
	$(GENERATE)

$(BUILD)/completions/zsh/_%: packaging/completions/%.zsh.in $(GENERATOR)
	$(call show,GEN)
	$(GENERATE)

docs: $(REFERENCES:%=$(BUILD)/references/%)
	$(call show,GEN,$(REFERENCES:%=docs/%))
	cp $^ docs/

lint-docs: $(REFERENCES:%=$(BUILD)/references/%)
	@for name in $(REFERENCES); do \
		diff -u docs/$$name $(BUILD)/references/$$name || { echo "docs/$$name is stale; run make docs" >&2; exit 1; }; \
	done

lint-completions: $(BASH_COMPLETIONS)
	@shellcheck $^

STAGE = "$(DESTDIR)$(PREFIX)"
INSTALL_DATA := install -D -m 644
LINKED_HEADERS = $(sort $(shell grep -ohP '\]\(\.\./\K[^()]+\.h(?=\))' docs/*.md))
MANUAL = LICENSE $(filter-out %.mk,$(wildcard *.md docs/*.md docs/images/* docs/examples/* conf/*)) $(LINKED_HEADERS)

# The manual keeps the tree's layout, so that its links work. A config that is already there is left alone.
install: all install-worker
	$(call show,INSTALL,$(DESTDIR)$(PREFIX))
	install -D -t $(STAGE)/bin $(PROGRAMS:%=$(BUILD)/%)
	$(INSTALL_DATA) -t $(STAGE)/share/man/man1 $(filter %.1,$(MAN_PAGES))
	$(INSTALL_DATA) -t $(STAGE)/share/man/man5 $(filter %.5,$(MAN_PAGES))
	$(INSTALL_DATA) -t $(STAGE)/share/bash-completion/completions $(BASH_COMPLETIONS)
	$(INSTALL_DATA) -t $(STAGE)/share/zsh/site-functions $(ZSH_COMPLETIONS)
	for file in $(MANUAL); do $(INSTALL_DATA) $$file $(STAGE)/share/doc/proctally/$$file || exit; done
	$(INSTALL_DATA) packaging/systemd/proctally-sink.sysusers $(STAGE)/lib/sysusers.d/proctally-sink.conf
	for unit in $(PROGRAMS:%=%.service); do \
		$(INSTALL_DATA) packaging/systemd/$$unit.in "$(DESTDIR)$(UNITDIR)/$$unit" && \
		sed -i 's|@PREFIX@|$(PREFIX)|g; s|@SYSCONFDIR@|$(SYSCONFDIR)|g' "$(DESTDIR)$(UNITDIR)/$$unit" || exit; \
	done
	for config in agent.yaml sink.yaml; do \
		[ -e "$(DESTDIR)$(SYSCONFDIR)/proctally/$$config" ] || \
		$(INSTALL_DATA) -t "$(DESTDIR)$(SYSCONFDIR)/proctally" packaging/etc/$$config || exit; \
	done

deb:
	packaging/make-deb $(VERSION) $(BUILD) $(FOLDERS)
