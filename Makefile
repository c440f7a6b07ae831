# `make` only builds. `make deps`, `demo`, `test` and `lint` first install what they lack.
# ARCH=arm64 cross-builds into build/arm64, against libraries that scripts/arm64-root fetches.

CLANG ?= clang
BPFTOOL ?= $(or $(shell command -v bpftool),/usr/sbin/bpftool)
CFLAGS ?= -O2 -g
JOBS := $(shell nproc)

# Debian's name for each CPU, and the compiler's. A CPU needs a header in bpf/ and user/arch/NAME/.
ARCH_x86_64 := amd64
ARCH_aarch64 := arm64
CPU_HEADER_x86_64 := cpu_x86_64.h
CPU_HEADER_aarch64 := cpu_arm64.h

CPU := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine 2>/dev/null || uname -m)))
HOST_ARCH := $(ARCH_$(shell uname -m))
ifeq ($(ARCH_$(CPU)),)
$(error tracer supports only x86-64 and arm64, and $(CC) builds for $(CPU))
endif
DEB_ARCH := $(or $(ARCH_$(ARCH)),$(ARCH),$(ARCH_$(CPU)))

ifeq ($(DEB_ARCH),$(HOST_ARCH))
BUILD := build
CROSS :=
SYSROOT :=
else ifeq ($(DEB_ARCH),arm64)
BUILD := build/arm64
CPU := aarch64
CROSS := aarch64-linux-gnu-
SYSROOT := $(or $(shell scripts/arm64-root),$(error Debian's arm64 packages could not be fetched))
override CC := $(CROSS)gcc --sysroot=$(SYSROOT)
else
$(error tracer supports only x86-64 and arm64, and cross-builds only for ARCH=arm64)
endif
BUILD_DEPS := build $(if $(CROSS),cross)

WARNINGS := -Wall -Wextra -Werror -Wshadow -Wstrict-prototypes -Wmissing-prototypes \
	-Wno-format-truncation
LANGUAGE := -std=gnu11 -D_GNU_SOURCE -Iuser -Iinclude -isystem $(BUILD)/bpf -I$(BUILD)/generated
SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
LIBS := -lbpf -ldw -lelf -lZydis -liberty -llzma -lzstd -lz -lmicrohttpd -lcurl -lprotobuf-c -pthread
BPF_LANGUAGE := -target bpf -mcpu=v3 -D__$(CPU)__ -DCPU_HEADER='"$(CPU_HEADER_$(CPU))"' \
	-Ibpf -Iinclude -Ivmlinux -isystem $(SYSROOT)/usr/include/$(CPU)-linux-gnu $(SYSROOT:%=--sysroot=%)

SOURCES := $(wildcard user/*/*.c user/arch/*/*.c) $(BUILD)/generated/otlp.pb-c.c
SKELETON := $(BUILD)/bpf/tracer.skel.h
GENERATED := $(SKELETON) $(BUILD)/generated/system_calls.inc $(BUILD)/generated/otlp.pb-c.h
# In the order in which they import each other.
VIEWER_SCRIPTS := $(patsubst %,user/viewer/web/%.js,trace state words search details palette \
	surface viewport scale lane_painter tracks incidents gestures annotations timeline thread_menu \
	stacks flame table listings changes about main)

.PHONY: all deps demo demo-watch lint format clean
.DELETE_ON_ERROR:
.SECONDARY:

all: $(BUILD)/tracer

$(BUILD)/bpf/tracer.bpf.o: bpf/tracer.bpf.c
	@scripts/deps --check $(BUILD_DEPS)
	@mkdir -p $(@D)
	$(CLANG) $(BPF_LANGUAGE) -O2 -g -Wall -Wextra -Werror -MMD -MP -c $< -o $@

$(SKELETON): $(BUILD)/bpf/tracer.bpf.o
	$(BPFTOOL) gen skeleton $< name tracer_bpf > $@

$(BUILD)/generated/system_calls.inc:
	@mkdir -p $(@D)
	$(CC) -dM -E -include sys/syscall.h - </dev/null | \
		sed -n 's/^#define __NR_\([a-z0-9_]*\) \([0-9]*\)$$/[\2] = "\1",/p' > $@

$(BUILD)/generated/%.pb-c.c $(BUILD)/generated/%.pb-c.h: user/export/%.proto
	@mkdir -p $(@D)
	protoc-c --proto_path=$(<D) --c_out=$(@D) $<

$(BUILD)/generated/viewer.html: scripts/join-viewer $(addprefix user/viewer/web/,page.html style.css) \
		$(VIEWER_SCRIPTS)
	@mkdir -p $(@D)
	$^ > $@

$(patsubst %,$(BUILD)/%/user/viewer/page.o,release sanitized fuzz): $(BUILD)/generated/viewer.html

# -MD, not -MMD: the skeleton is a system header, to spare it our warnings.
$(BUILD)/release/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -MD -MP -c $< -o $@

$(BUILD)/sanitized/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) -O1 -g $(SANITIZE) -MD -MP -c $< -o $@

$(BUILD)/tracer: $(SOURCES:%.c=$(BUILD)/release/%.o)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) -o $@

$(BUILD)/sanitized/tracer: $(SOURCES:%.c=$(BUILD)/sanitized/%.o)
	$(CC) $(SANITIZE) $^ $(LIBS) -o $@

include tests/tests.mk packaging/packaging.mk
-include $(shell find $(BUILD)/ -path $(BUILD)/arm64 -prune -o -name '*.d' -print 2>/dev/null)

deps:
	@scripts/deps build cross demo test vm lint deb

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
	rm -rf $(BUILD)
