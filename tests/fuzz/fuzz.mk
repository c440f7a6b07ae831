# Each tests/fuzz/NAME.c is a libFuzzer target. It starts from the files in FUZZ_SEEDS_NAME, and
# `make test` gives it FUZZ_RUNS_NAME inputs.

FUZZERS := $(basename $(notdir $(wildcard tests/fuzz/*.c)))
FUZZED_SOURCES := $(filter-out $(patsubst %,user/%/%,kernel probes collect explain session watch export) \
	build/%, \
	$(TESTED_SOURCES)) user/explain/unwind_rules.c user/explain/request_text.c
FUZZ_SECONDS ?= 600
FUZZ_LIMITS := -timeout=25 -rss_limit_mb=2048 -malloc_limit_mb=512 -max_len=65536 -close_fd_mask=2

SMALL_ELF_FILES := $(addprefix build/fuzz/seeds/,c cpp packed packed-gnu packed-zstd mini go \
	remapper versions)
FUZZ_SEEDS_elf := build/tests/shapes.so $(SMALL_ELF_FILES)
FUZZ_RUNS_elf := 10000
FUZZ_SEEDS_request := $(addprefix build/fuzz/seeds/,http redis postgresql)
FUZZ_RUNS_request := 100000
FUZZ_SEEDS_perf_map := $(addprefix build/fuzz/seeds/,perf-map jitdump)
FUZZ_RUNS_perf_map := 20000
FUZZ_SEEDS_python := $(addprefix build/fuzz/seeds/,pointers strings)
FUZZ_SEEDS_go := $(FUZZ_SEEDS_request)
FUZZ_RUNS_go := 200

.PHONY: fuzz test-fuzz

build/fuzz/%.o: %.c
	@mkdir -p $(@D)
	$(CLANG) $(LANGUAGE) -Itests $(WARNINGS) -Wno-unknown-warning-option -O1 -g $(SANITIZE) \
		-fsanitize=fuzzer-no-link -MD -MP -c $< -o $@

build/fuzz/tracer.a: $(FUZZED_SOURCES:%.c=build/fuzz/%.o)
	rm -f $@
	$(AR) rcs $@ $^

$(FUZZERS:%=build/fuzz/%): build/fuzz/%: build/fuzz/tests/fuzz/%.o build/fuzz/tracer.a
	$(CLANG) $(SANITIZE) -fsanitize=fuzzer $^ $(LIBS) -o $@

$(SMALL_ELF_FILES) &: tests/fuzz/make-elf-seeds \
		tests/fuzz/go_table.S tests/unit/fixtures/versions.S \
		$(addprefix $(PROGRAM_SOURCES)/,shapes.c classes.cpp self_reader.c)
	$< build/fuzz/seeds

$(FUZZ_SEEDS_request) &:
	@mkdir -p $(@D)
	printf 'GET / HTTP/1.1\r\nCookie: a\r\n\r\n' >$(@D)/http
	printf '*2\r\n$$4\r\nAUTH\r\n$$1\r\na\r\n*1\r\n$$4\r\nPING\r\n' >$(@D)/redis
	printf 'P\0\0\0\25s\0SELECT 1\0' >$(@D)/postgresql

$(FUZZ_SEEDS_perf_map) $(FUZZ_SEEDS_python) &:
	@mkdir -p $(@D)
	printf '10 8 JS:*f /a.js:1:2\n0x20 0x8 void A.b(int)\n' >$(@D)/perf-map
	printf 'DTiJ\1\0\0\0(\0\0\0%028d\0\0\0\0:\0\0\0%032d\1\0\0\0\0\0\0\0%08df\0' 0 0 0 >$(@D)/jitdump
	printf '\10\0\0\0\0\0\0\0%.0s' $$(seq 64) >$(@D)/pointers
	printf 'd%.0s' $$(seq 64) >$(@D)/strings

fuzz/go test-fuzz/go: | $(PROGRAMS)/naps

fuzz_seeds = $(or $(FUZZ_SEEDS_$(1)),$(wildcard tests/data/*.trace))
$(foreach name,$(FUZZERS),$(eval fuzz/$(name) test-fuzz/$(name): $(call fuzz_seeds,$(name))))

# $(call run_fuzzer,CORPUS,OPTIONS). An input that fails is left in build/fuzz/.
run_fuzzer = mkdir -p $(1) && cp $(call fuzz_seeds,$*) $(1) && \
	$< $(FUZZ_LIMITS) -artifact_prefix=$<- $(2) $(1)

$(FUZZERS:%=fuzz/%): fuzz/%: build/fuzz/%
	$(call run_fuzzer,$<.corpus,-max_total_time=$(FUZZ_SECONDS))

$(FUZZERS:%=test-fuzz/%): test-fuzz/%: build/fuzz/%
	@rm -rf $<.short
	@$(call run_fuzzer,$<.short,-seed=1 -reload=0 -runs=$(or $(FUZZ_RUNS_$*),4000)) >$<.log 2>&1 || \
		{ tail -n 60 $<.log; false; }
	@echo "[PASS] fuzz/$*: $$(tail -n 1 $<.log)"

test-fuzz: $(FUZZERS:%=test-fuzz/%)

fuzz:
	@scripts/deps build test
	@$(MAKE) -s -j$(JOBS) $(FUZZERS:%=fuzz/%)
