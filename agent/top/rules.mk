AGENT_LIBS += $(shell pkg-config --libs ncursesw)
