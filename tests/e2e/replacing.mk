test-programs: $(PROGRAMS)/mapper
