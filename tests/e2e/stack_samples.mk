test-programs: $(PROGRAMS)/busy
