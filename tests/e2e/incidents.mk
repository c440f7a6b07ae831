test-programs: $(addprefix $(PROGRAMS)/,server spikes handlers)

$(PROGRAMS)/server: $(PROGRAM_SOURCES)/server.h
