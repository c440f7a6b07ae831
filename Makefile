# `make` only builds. `make deps`, `demo`, `test` and `lint` first install what they lack.

CLANG ?= clang
BPFTOOL ?= $(or $(shell command -v bpftool),/usr/sbin/bpftool)
CFLAGS ?= -O2 -g
JOBS := $(shell nproc)

# A CPU needs bpf/cpu_NAME.h and user/arch/NAME/.
CPU := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine 2>/dev/null || uname -m)))
ifeq ($(wildcard bpf/cpu_$(CPU).h),)
$(error tracer supports only x86-64, and $(CC) builds for $(CPU))
endif

WARNINGS := -Wall -Wextra -Werror -Wshadow -Wstrict-prototypes -Wmissing-prototypes \
	-Wno-format-truncation
LANGUAGE := -std=gnu11 -D_GNU_SOURCE -Iuser -Iinclude -isystem build/bpf -Ibuild/generated
SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
LIBS := -lbpf -ldw -lelf -lZydis -liberty -llzma -lzstd -lz -lmicrohttpd -lcurl -lprotobuf-c -pthread
BPF_LANGUAGE := -target bpf -mcpu=v3 -D__$(CPU)__ -DCPU_HEADER='"cpu_$(CPU).h"' \
	-Ibpf -Iinclude -Ivmlinux -isystem /usr/include/$(CPU)-linux-gnu

SOURCES := $(wildcard user/*/*.c user/arch/$(CPU)/*.c) build/generated/otlp.pb-c.c
SKELETON := build/bpf/tracer.skel.h
GENERATED := $(SKELETON) build/generated/system_calls.inc build/generated/otlp.pb-c.h
# In the order in which they import each other.
VIEWER_SCRIPTS := $(patsubst %,user/viewer/web/%.js,trace words search details palette surface \
	viewport scale lane_painter tracks timeline thread_menu flame table listings about main)

.PHONY: all deps demo demo-watch lint format clean
.DELETE_ON_ERROR:
.SECONDARY:

all: build/tracer

build/bpf/tracer.bpf.o: bpf/tracer.bpf.c
	@scripts/deps --check build
	@mkdir -p $(@D)
	$(CLANG) $(BPF_LANGUAGE) -O2 -g -Wall -Wextra -Werror -MMD -MP -c $< -o $@

$(SKELETON): build/bpf/tracer.bpf.o
	$(BPFTOOL) gen skeleton $< name tracer_bpf > $@

build/generated/system_calls.inc:
	@mkdir -p $(@D)
	$(CC) -dM -E -include sys/syscall.h - </dev/null | \
		sed -n 's/^#define __NR_\([a-z0-9_]*\) \([0-9]*\)$$/[\2] = "\1",/p' > $@

build/generated/%.pb-c.c build/generated/%.pb-c.h: user/export/%.proto
	@mkdir -p $(@D)
	protoc-c --proto_path=$(<D) --c_out=$(@D) $<

build/generated/viewer.html: scripts/join-viewer $(addprefix user/viewer/web/,page.html style.css) \
		$(VIEWER_SCRIPTS)
	@mkdir -p $(@D)
	$^ > $@

$(patsubst %,build/%/user/viewer/page.o,release sanitized fuzz): build/generated/viewer.html

# -MD, not -MMD: the skeleton is a system header, to spare it our warnings.
build/release/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -MD -MP -c $< -o $@

build/sanitized/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) -O1 -g $(SANITIZE) -MD -MP -c $< -o $@

build/tracer: $(SOURCES:%.c=build/release/%.o)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) -o $@

build/sanitized/tracer: $(SOURCES:%.c=build/sanitized/%.o)
	$(CC) $(SANITIZE) $^ $(LIBS) -o $@

include tests/tests.mk tests/viewer/viewer.mk packaging/packaging.mk
-include $(shell find build -name '*.d' 2>/dev/null)

deps:
	@scripts/deps build demo test vm lint deb

demo demo-watch:
	@scripts/deps build demo
	@$(MAKE) -s -j$(JOBS) all
	@scripts/$@

C_FILES = $(shell find bpf include vmlinux user tests -name '*.[ch]' -o -name '*.cpp')
# $(call scripts_in,EXTENSION,INTERPRETER)
scripts_in = $(sort $(shell find packaging scripts tests -name '*.$(1)'; \
	grep -rlE '^#! ?/(usr/)?bin/(env )?$(2)' .ci scripts tests packaging))

LINTERS := $(addprefix lint-,layout layers shell python go viewer bpf)
# How many states the analyzer explores in a function. Its own 225000 takes three times as long.
TIDY_STATES ?= 75000
TIDY_FLAGS = -Xclang -analyzer-config -Xclang max-nodes=$(TIDY_STATES)

.PHONY: $(LINTERS)

lint:
	@scripts/deps build test lint
	@$(MAKE) -s -k -j$(JOBS) --output-sync $(LINTERS) \
		$(addprefix tidy/,$(filter-out bpf/% %.h,$(C_FILES)))

lint-layout:
	clang-format --dry-run --Werror $(C_FILES)

lint-layers:
	scripts/check-layers

lint-shell:
	shellcheck -x $(call scripts_in,bash,(ba)?sh)
	zsh -n packaging/tracer.zsh

lint-python:
	flake8 $(call scripts_in,py,python3)

lint-go:
	! gofmt -l tests 2>&1 | grep .

lint-bpf:
	clang-tidy --quiet bpf/tracer.bpf.c -- $(BPF_LANGUAGE) $(TIDY_FLAGS)

tidy/%.c: | $(GENERATED)
	clang-tidy --quiet $*.c -- $(LANGUAGE) -Ibpf -Itests $(TIDY_FLAGS) 2>/dev/null

tidy/%.cpp:
	clang-tidy --quiet $*.cpp -- -std=c++17 $(TIDY_FLAGS) 2>/dev/null

format:
	clang-format -i $(C_FILES)

clean:
	rm -rf build
