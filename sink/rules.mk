SINK_LIBS += -lmicrohttpd -lsqlite3
