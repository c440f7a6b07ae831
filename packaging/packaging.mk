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

build/tracer.1: packaging/tracer.1.in packaging/make-manual build/tracer
	packaging/make-manual build/tracer $< > $@

install: build/tracer build/tracer.1
	install -D -m 755 build/tracer '$(INSTALLED_BINARY)'
	install -D -m 644 build/tracer.1 '$(INSTALLED_MANUAL)'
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
	@scripts/deps build deb
	@rm -rf build/deb
	@$(MAKE) -s -j$(JOBS) install DESTDIR=build/deb/root PREFIX=/usr UNITS=/lib/systemd/system \
		ZSH_COMPLETIONS=share/zsh/vendor-completions
	@packaging/make-deb build/deb build
