LINKED_GO := $(PROGRAM_SOURCES)/linked_go
BUILD_LINKED_GO := $(GO_SETTINGS) CROSS=$(CROSS) $(LINKED_GO)/build

$(PROGRAMS)/debian-go/stripped: $(wildcard $(LINKED_GO)/*)
	$(BUILD_LINKED_GO) go $(@D)

# Without such a Go, the tests that need it say that they are skipped.
$(PROGRAMS)/newest-go/stripped: $(wildcard $(LINKED_GO)/*)
	if go=$$($(LINKED_GO)/newest-go $(GO)); then $(BUILD_LINKED_GO) "$$go" $(@D); fi

test-programs: $(PROGRAMS)/debian-go/stripped $(PROGRAMS)/newest-go/stripped
