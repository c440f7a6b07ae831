SELF_READERS := moves moves_fixed_address moves_by_got maps_over looks_up generates boringssl wolfcrypt
SELF_READER_moves_fixed_address := -fno-PIE -static
SELF_READER_moves_by_got := -fPIC -Wl,--no-relax
SELF_READER_looks_up := -fno-plt

$(SELF_READERS:%=$(PROGRAMS)/self_reader/%): $(PROGRAMS)/self_reader/%: $(PROGRAM_SOURCES)/self_reader.c
	@mkdir -p $(@D)
	$(COMPILER_gcc) $(PROGRAM_FLAGS) -O2 -D$* $(SELF_READER_$*) $< -o $@

$(PROGRAMS)/self_reader/preloaded: $(PROGRAM_SOURCES)/preloaded_remapper.c $(PROGRAM_SOURCES)/self_reader.c
	@mkdir -p $(@D)
	$(COMPILER_gcc) $(PROGRAM_FLAGS) -O2 -shared -fPIC $< -o $(@D)/libremapper.so
	$(COMPILER_gcc) $(PROGRAM_FLAGS) -O2 -Dgenerates $(word 2,$^) -Wl,--no-as-needed -L$(@D) -lremapper \
		-Wl,-rpath,'$$ORIGIN' -o $@

test-programs short-test-programs: $(addprefix $(PROGRAMS)/self_reader/,$(SELF_READERS) preloaded)
