# BENCH="calls redis" picks groups. tests/bench/run --help lists them.

.PHONY: bench bench-programs

build/bench/calls: tests/bench/calls.c tests/bench/shapes.S
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) -O2 -g -no-pie $^ -lbpf -pthread -o $@

build/bench/make-classic: tests/bench/make-classic.c tests/random.h user/format/bytes.h
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) -Itests $(WARNINGS) -O2 $< -o $@

build/bench/hello: tests/bench/hello.go
	@mkdir -p $(@D)
	GOCACHE=$(abspath build/go-cache) go build -o $@ $<

bench-programs: language-programs $(PROGRAMS)/spikes build/bench/hello build/bench/calls build/bench/make-classic

bench:
	@scripts/deps build test bench
	@scripts/install-runtimes $(RUNTIMES)
	@$(MAKE) -s -j$(JOBS) all bench-programs
	@$(AS_ROOT) env RUNTIMES=$(RUNTIMES) tests/bench/run $(BENCH)
