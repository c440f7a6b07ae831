test-programs: $(PROGRAMS)/busy $(PROGRAMS)/cloner
