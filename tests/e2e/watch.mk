$(PROGRAMS)/collector.py: $(PROGRAM_SOURCES)/collector.py
	install -D -m 644 $< $@

$(PROGRAMS)/watch/%: packaging/watch/%
	install -D -m 644 $< $@

test-programs: $(PROGRAMS)/collector.py $(patsubst packaging/%,$(PROGRAMS)/%,$(wildcard packaging/watch/*))
