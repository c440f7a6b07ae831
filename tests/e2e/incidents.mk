test-programs: $(addprefix $(PROGRAMS)/,server spikes handlers troubles)

$(PROGRAMS)/server: $(PROGRAM_SOURCES)/server.h

test-programs: $(PROGRAMS)/no-dwarf/troubles

$(PROGRAMS)/no-dwarf/troubles: $(PROGRAMS)/troubles
	@mkdir -p $(@D)
	$(CROSS)strip --strip-debug $< -o $@
