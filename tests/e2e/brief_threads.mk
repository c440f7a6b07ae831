test-programs bench-programs: $(PROGRAMS)/brief_threads
