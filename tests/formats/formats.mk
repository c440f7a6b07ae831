# Reading, reporting and converting, without privileges. TEST picks among the tests in C, and
# TEST_NAME among those in shell. Those that need what these two name are skipped without it.
REAL_TRACES ?= ../shared/traces
PERFETTO_QUERY ?= $(REAL_TRACES)/../tools/perfetto-query

SAMPLES := build/formats/samples

.PHONY: test-formats

$(SAMPLES)/made: tests/formats/make-samples
	$< $(@D)
	@touch $@

build/tests/formats: $(patsubst %.c,build/sanitized/%.o,$(wildcard tests/formats/*.c) $(TESTED_SOURCES))
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) $^ $(LIBS) -lcriterion -ljansson -o $@

test-formats: build/tests/formats build/sanitized/tracer build/tracer build/bench/make-classic $(SAMPLES)/made
	SAMPLES=$(SAMPLES) build/tests/formats $(CRITERION_FLAGS)
	SAMPLES=$(abspath $(SAMPLES)) REAL_TRACES=$(abspath $(REAL_TRACES)) \
		PERFETTO_QUERY=$(abspath $(PERFETTO_QUERY)) tests/formats/run

# The fuzzers of the readers start from the samples that are small.
samples = $(addprefix $(SAMPLES)/,$(1))
FUZZ_SEEDS_classic := $(call samples,whole/classic-1 whole/classic-2 whole/classic-3 quirks/wrapped \
	quirks/odd-lines quirks/whole-ids quirks/android-16 reports/hostile)
FUZZ_SEEDS_streaming := $(call samples,whole/streaming-2 whole/streaming-3 quirks/no-summary)
FUZZ_SEEDS_v2 := tests/data/format-1.trace $(call samples,quirks/v2d-ticks quirks/v2d-hours \
	$(foreach layout,a b c d,whole/v2$(layout) whole/v2$(layout)-dual))
FUZZ_SEEDS_dump := $(call samples,whole/dump-long whole/dump-all quirks/dump-repeated \
	quirks/dump-corrupt quirks/dump-header)
FUZZ_SEEDS_text := $(call samples,$(addprefix text/,string-wrapped string-gzipped anr-wrapped anr-raw \
	anr-utf-16 anr-gzipped))
$(foreach name,classic streaming v2 dump text,$(eval FUZZ_RUNS_$(name) := 1000))

$(filter $(SAMPLES)/%,$(foreach name,classic streaming v2 dump text,$(FUZZ_SEEDS_$(name)))): $(SAMPLES)/made ;
