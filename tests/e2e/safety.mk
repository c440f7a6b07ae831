$(PROGRAMS)/crowded_commands: $(PROGRAM_SOURCES)/commands.c $(PROGRAM_SOURCES)/many.S
	@mkdir -p $(@D)
	$(COMPILER_gcc) $(PROGRAM_FLAGS) -O2 -DCALL_ALL=call_all $^ -pthread -o $@

$(PROGRAMS)/plugins/%.so: $(PROGRAM_SOURCES)/plugin.c
	@mkdir -p $(@D)
	$(COMPILER_gcc) $(PROGRAM_FLAGS) -O2 -D$* -shared -fPIC $< -o $@

$(PROGRAMS)/leaf/libleaf.so: $(PROGRAM_SOURCES)/leaf.c
	@mkdir -p $(@D)
	$(COMPILER_gcc) $(PROGRAM_FLAGS) -O2 -fnon-call-exceptions -shared -fPIC $< -o $@

$(PROGRAMS)/leaf/PLAIN $(PROGRAMS)/leaf/FAULTS: $(PROGRAMS)/leaf/%: $(PROGRAM_SOURCES)/leaf_user.cpp \
		$(PROGRAMS)/leaf/libleaf.so
	$(COMPILER_g++) $(PROGRAM_FLAGS) -O2 -fnon-call-exceptions -D$* $< -L$(@D) -lleaf -Wl,-rpath,'$$ORIGIN' -o $@

test-programs: $(addprefix $(PROGRAMS)/,commands crowded_commands plugins/ONE.so plugins/TWO.so \
	leaf/PLAIN leaf/FAULTS naps)
