# The tests, and the programs that they trace. TEST=suite/name picks some; globs work.

PROGRAMS := $(BUILD)/tests/programs
PROGRAM_SOURCES := tests/e2e/programs
PROGRAM_FLAGS := -g -D_GNU_SOURCE -Wall -Wextra -Werror
TESTED_SOURCES := $(filter-out user/cmd/%,$(SOURCES))
CRITERION_FLAGS := $(if $(TEST),--filter '$(TEST)',--verbose)

# Other releases of Go and Python than Debian's, if test-setup could install them.
RUNTIMES := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/tracer
GO ?= $(wildcard $(RUNTIMES)/go/bin/go)
GO_SETTINGS := GOCACHE=$(abspath build/go-cache) GOARCH=$(DEB_ARCH) CC=$(CROSS)gcc

COMPILER_gcc := $(CROSS)gcc $(SYSROOT:%=--sysroot=%)
COMPILER_g++ := $(CROSS)g++ $(SYSROOT:%=--sysroot=%)
COMPILER_clang := clang $(CROSS:%-=--target=%)

.PHONY: test test-setup test-unit test-e2e test-scripts test-vm test-real test-programs \
	short-test-programs

$(BUILD)/sanitized/tests/%.o $(BUILD)/release/tests/%.o: LANGUAGE += -Itests -Ibpf
$(BUILD)/sanitized/tests/%.o $(BUILD)/release/tests/%.o: WARNINGS += -Wno-missing-prototypes -Wno-missing-field-initializers

$(BUILD)/tests/unit: $(patsubst %.c,$(BUILD)/sanitized/%.o,$(wildcard tests/unit/*.c) $(TESTED_SOURCES))
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) $^ $(LIBS) -lcriterion -o $@

$(BUILD)/tests/e2e: $(patsubst %.c,$(BUILD)/release/%.o,$(wildcard tests/e2e/*.c) $(TESTED_SOURCES))
	@mkdir -p $(@D)
	$(CC) $^ $(LIBS) -lcriterion -ljansson -o $@

$(BUILD)/tests/shapes.so: tests/unit/fixtures/shapes.S
	@mkdir -p $(@D)
	$(CC) -shared -nostdlib -Wl,-z,noseparate-code $< -o $@

# A build is named COMPILER-LEVEL-KIND.
BUILDS := $(foreach compiler,gcc clang,$(foreach level,O0 O2,$(foreach kind,pie nopie, \
	$(compiler)-$(level)-$(kind)))) gcc-O2-hardened gcc-O2-gold clang-O2-lld \
	$(if $(filter arm64,$(DEB_ARCH)),gcc-O2-retaa)
PROTECTION_amd64 := -fcf-protection
PROTECTION_arm64 := -mbranch-protection=standard
KIND_pie := -fPIE -pie
KIND_nopie := -fno-PIE -no-pie
KIND_hardened := $(KIND_pie) -fstack-protector-all $(PROTECTION_$(DEB_ARCH)) -fno-plt -Wl,-z,now
KIND_retaa := $(KIND_pie) -march=armv8.3-a -mbranch-protection=pac-ret
KIND_gold := $(KIND_pie) -fuse-ld=gold
KIND_lld := $(KIND_nopie) -fuse-ld=lld
build_part = $(word $(1),$(subst -, ,$*))
build_compiler = $(COMPILER_$(call build_part,1))

$(PROGRAMS)/%/shapes: $(addprefix $(PROGRAM_SOURCES)/,shapes.c library.c traced.h)
	@mkdir -p $(@D)
	$(build_compiler) $(PROGRAM_FLAGS) -$(call build_part,2) -shared -fPIC $(word 2,$^) \
		-o $(@D)/libshapes.so
	$(build_compiler) $(PROGRAM_FLAGS) -$(call build_part,2) $(KIND_$(call build_part,3)) $< \
		-L$(@D) -lshapes -Wl,-rpath,'$$ORIGIN' -o $@

$(PROGRAMS)/%: $(PROGRAM_SOURCES)/%.c $(PROGRAM_SOURCES)/traced.h
	@mkdir -p $(@D)
	$(COMPILER_gcc) $(PROGRAM_FLAGS) -O2 $< -pthread -o $@

$(PROGRAMS)/static/%: $(PROGRAM_SOURCES)/%.c $(PROGRAM_SOURCES)/traced.h
	@mkdir -p $(@D)
	$(COMPILER_gcc) $(PROGRAM_FLAGS) -O2 -static $< -pthread -o $@

$(PROGRAMS)/%: $(PROGRAM_SOURCES)/%.cpp $(PROGRAM_SOURCES)/traced.h
	@mkdir -p $(@D)
	$(COMPILER_g++) $(PROGRAM_FLAGS) -O2 $< -pthread -o $@

$(PROGRAMS)/static/%: $(PROGRAM_SOURCES)/%.cpp $(PROGRAM_SOURCES)/traced.h
	@mkdir -p $(@D)
	$(COMPILER_g++) $(PROGRAM_FLAGS) -O2 -static $< -pthread -o $@

$(PROGRAMS)/%: $(PROGRAM_SOURCES)/%.go
	@mkdir -p $(@D)
	$(GO_SETTINGS) go build -o $@ $<

$(PROGRAMS)/stripped/bare: tests/e2e/programs/strip $(PROGRAMS)/scenarios $(PROGRAMS)/goroutines
	CROSS=$(CROSS) $^ $(@D)

$(PROGRAMS)/jemalloc/figures: $(PROGRAM_SOURCES)/figures.c
	@mkdir -p $(@D)
	$(COMPILER_gcc) $(PROGRAM_FLAGS) -O2 $< -pthread -l:libjemalloc.so.2 -o $@

$(PROGRAMS)/many: $(PROGRAM_SOURCES)/many.S
	@mkdir -p $(@D)
	$(COMPILER_gcc) -DCALL_ALL=main $< -o $@

$(PROGRAMS)/crowded: $(PROGRAM_SOURCES)/scenarios.c $(PROGRAM_SOURCES)/many.S
	@mkdir -p $(@D)
	$(COMPILER_gcc) $(PROGRAM_FLAGS) -O2 -DCALL_ALL=call_all $^ -pthread -o $@

# With -fexceptions, clean-up handlers are run by the unwinder and not by longjmp.
$(PROGRAMS)/unwinding/hazards: $(PROGRAM_SOURCES)/hazards.c $(PROGRAM_SOURCES)/traced.h
	@mkdir -p $(@D)
	$(COMPILER_gcc) $(PROGRAM_FLAGS) -O2 -fexceptions $< -pthread -o $@

$(PROGRAMS)/patched: PROGRAM_FLAGS += -Wl,-z,notext
$(PROGRAMS)/hazards: PROGRAM_FLAGS += -Wl,-z,lazy

$(PROGRAMS)/i386: $(PROGRAM_SOURCES)/i386.S
	@mkdir -p $(@D)
	gcc -m32 -static -nostdlib $< -o $@

ONLY_amd64 := i386
ONLY_arm64 := exclusives

test-programs: $(BUILDS:%=$(PROGRAMS)/%/shapes) \
	$(addprefix $(PROGRAMS)/,plain many crowded scenarios static/scenarios classes static/classes \
	stacks static/stacks goroutines family slow figures static/figures jemalloc/figures stripped/bare as_nobody \
	hazards unwinding/hazards patched $(ONLY_$(DEB_ARCH)))

# What the tests in tests/vm/arm64-short trace.
short-test-programs: $(BUILDS:%=$(PROGRAMS)/%/shapes) \
	$(addprefix $(PROGRAMS)/,classes static/classes stacks static/stacks goroutines busy hazards \
	troubles $(ONLY_arm64))

include $(wildcard tests/e2e/*.mk)

# These run only on the host.
ifeq ($(CROSS),)
include tests/formats/formats.mk tests/fuzz/fuzz.mk tests/viewer/viewer.mk tests/bench/bench.mk
endif

test-unit: $(BUILD)/tests/unit $(BUILD)/tests/shapes.so $(SMALL_ELF_FILES)
	$(BUILD)/tests/unit $(CRITERION_FLAGS)

AS_ROOT := $(if $(filter 0,$(shell id -u)),,sudo)

test-e2e: $(BUILD)/tests/e2e $(BUILD)/sanitized/tracer test-programs
	$(AS_ROOT) env TRACER=$(abspath $(BUILD)/sanitized/tracer) PROGRAMS=$(abspath $(PROGRAMS)) \
		DATA=$(abspath tests/data) RUNTIMES=$(RUNTIMES) \
		$(BUILD)/tests/e2e --jobs 1 $(CRITERION_FLAGS)

test-scripts: $(BUILD)/tracer $(BUILD)/tests/e2e
	tests/scripts/run

# Without ARCH, the host's own guests and then those of arm64.
test-vm:
	@scripts/deps build cross test vm
	@$(MAKE) -s -j$(JOBS) all $(BUILD)/tests/e2e test-programs
	@ARCH=$(DEB_ARCH) tests/vm/run
ifeq ($(DEB_ARCH)$(TEST)$(COMMAND),arm64)
	@filter=$$(tests/vm/make-filter tests/vm/arm64-speed-sensitive) && ARCH=arm64 CLOCK=instructions \
		TEST=$$filter VM_WORK=$(BUILD)/vm/counted tests/vm/run
endif
ifeq ($(ARCH)$(HOST_ARCH),amd64)
	@$(MAKE) -s test-vm ARCH=arm64
endif

test-real:
	@scripts/deps build test real
	@$(MAKE) -s -j$(JOBS) all
	@$(AS_ROOT) tests/real/run

# Builds all that the tests need, so that they can then run side by side.
test-setup:
	@scripts/deps build cross test vm deb
	@scripts/install-runtimes $(RUNTIMES)
	@$(MAKE) -s -j$(JOBS) all $(addprefix $(BUILD)/tests/,unit formats e2e shapes.so) \
		$(BUILD)/sanitized/tracer test-programs bench-programs $(FUZZERS:%=$(BUILD)/fuzz/%) \
		$(SMALL_ELF_FILES) $(SAMPLES)/made
ifneq ($(HOST_ARCH),arm64)
	@$(MAKE) -s -j$(JOBS) ARCH=arm64 all build/arm64/tests/e2e short-test-programs
endif

test: test-setup
	@AS_ROOT=$(AS_ROOT) BPFTOOL=$(BPFTOOL) tests/run
