# make CC=pace-cc
BUILD ?= build
CFLAGS ?= -O2 -Wall

$(BUILD)/demo: $(BUILD)/main.o $(BUILD)/kernels.o
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS)

$(BUILD)/%.o: src/%.c
	@mkdir -p $(BUILD)
	$(CC) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

.PHONY: clean
clean:
	rm -f $(BUILD)/demo $(BUILD)/*.o $(BUILD)/*.d

-include $(BUILD)/main.d $(BUILD)/kernels.d
