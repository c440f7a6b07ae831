LANGUAGE_SOURCES := $(PROGRAM_SOURCES)/languages
LANGUAGES := $(PROGRAMS)/languages
GO_SERVER := $(addprefix $(LANGUAGE_SOURCES)/,server.go cgo.go)
GO_BUILD := $(GO_SETTINGS) CGO_ENABLED=1

.PHONY: language-programs

$(LANGUAGES)/%: $(LANGUAGE_SOURCES)/%
	install -D -m 644 $< $@

$(LANGUAGES)/debian-go: $(GO_SERVER)
	$(GO_BUILD) go build -o $@ $^

$(LANGUAGES)/newest-go: $(GO_SERVER)
	if go=$$($(PROGRAM_SOURCES)/linked_go/newest-go $(GO)); then \
		$(GO_BUILD) "$$go" build -ldflags='-s -w' -o $@ $^; fi

$(LANGUAGES)/Server.class: $(LANGUAGE_SOURCES)/Server.java
	javac -Xlint:all -Werror -d $(@D) $<

$(LANGUAGES)/rust: $(LANGUAGE_SOURCES)/inlined.rs
	@mkdir -p $(@D)
	MAKEFLAGS= rustc -D warnings -O -g $< -o $@

$(LANGUAGES)/future_python: PROGRAM_FLAGS += -rdynamic

# Debian's rustc has no standard library for another CPU.
language-programs: $(addprefix $(LANGUAGES)/,debian-go newest-go Server.class inlined $(if $(CROSS),,rust) \
	future_python $(notdir $(wildcard $(LANGUAGE_SOURCES)/*.*)))
test-programs: language-programs
