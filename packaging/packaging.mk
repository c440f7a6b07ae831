# Installing. PREFIX is where tracer will live, and DESTDIR goes in front of it for staging.

PREFIX ?= /usr/local
UNITS ?= $(PREFIX)/lib/systemd/system
ZSH_COMPLETIONS ?= share/zsh/site-functions

INSTALLED_BINARY = $(DESTDIR)$(PREFIX)/bin/tracer
INSTALLED_MANUAL = $(DESTDIR)$(PREFIX)/share/man/man1/tracer.1
INSTALLED_BASH = $(DESTDIR)$(PREFIX)/share/bash-completion/completions/tracer
INSTALLED_ZSH = $(DESTDIR)$(PREFIX)/$(ZSH_COMPLETIONS)/_tracer
INSTALLED_DOCS = $(DESTDIR)$(PREFIX)/share/doc/tracer
INSTALLED_UNIT = $(DESTDIR)$(UNITS)/tracer-watch@.service
INSTALLED_PAGES := $(wildcard docs/*.md) $(filter-out %.service,$(wildcard packaging/watch/*))

.PHONY: install uninstall deb

# The manual and the version come from a tracer that can run here.
ifneq ($(CROSS),)
.PHONY: build/tracer
build/tracer:
	@$(MAKE) ARCH=$(HOST_ARCH) $@
endif

$(BUILD)/tracer.1: packaging/tracer.1.in packaging/make-manual build/tracer
	@mkdir -p $(@D)
	packaging/make-manual build/tracer $< > $@

install: $(BUILD)/tracer $(BUILD)/tracer.1
	install -D -m 755 $(BUILD)/tracer '$(INSTALLED_BINARY)'
	install -D -m 644 $(BUILD)/tracer.1 '$(INSTALLED_MANUAL)'
	install -D -m 644 packaging/tracer.bash '$(INSTALLED_BASH)'
	install -D -m 644 packaging/tracer.zsh '$(INSTALLED_ZSH)'
	install -D -m 644 -t '$(INSTALLED_DOCS)' $(INSTALLED_PAGES)
	sed 's,/usr/bin/,$(PREFIX)/bin/,' packaging/watch/tracer-watch@.service | \
		install -D -m 644 /dev/stdin '$(INSTALLED_UNIT)'

uninstall:
	rm -f '$(INSTALLED_BINARY)' '$(INSTALLED_MANUAL)' '$(INSTALLED_BASH)' '$(INSTALLED_ZSH)' \
		'$(INSTALLED_UNIT)' $(foreach page,$(INSTALLED_PAGES),'$(INSTALLED_DOCS)/$(notdir $(page))')
	test ! -d '$(INSTALLED_DOCS)' || rmdir --ignore-fail-on-non-empty '$(INSTALLED_DOCS)'

deb:
	@scripts/deps $(BUILD_DEPS) deb
	@rm -rf $(BUILD)/deb
	@$(MAKE) -s -j$(JOBS) install DESTDIR=$(BUILD)/deb/root PREFIX=/usr UNITS=/lib/systemd/system \
		ZSH_COMPLETIONS=share/zsh/vendor-completions
	@CROSS=$(CROSS) SYSROOT=$(SYSROOT) packaging/make-deb $(BUILD)/deb $(BUILD) $(DEB_ARCH) \
		"$$(build/tracer --version | cut -d' ' -f2)"
