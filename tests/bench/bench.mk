# BENCH="calls redis" picks groups. tests/bench/run --help lists them.

.PHONY: bench bench-programs

build/bench/calls: tests/bench/calls.c tests/bench/shapes.S
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) -O2 -g -no-pie $^ -lbpf -pthread -o $@

bench-programs: build/bench/calls

bench:
	@scripts/deps build test bench
	@$(MAKE) -s -j$(JOBS) all bench-programs
	@$(AS_ROOT) tests/bench/run $(BENCH)
