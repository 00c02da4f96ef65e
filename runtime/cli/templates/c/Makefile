# `tenon dev` runs `make`, and hosts the libraries in `build`.
CFLAGS ?= -g -Wall -Wextra
TENON ?= tenon
SUFFIX := $(if $(filter Windows_NT,$(OS)),dll,$(if $(filter Darwin,$(shell uname)),dylib,so))
LIBRARY := build/my-plugin.$(SUFFIX)

$(LIBRARY): $(wildcard *.c *.h sdk/include/*.h) Makefile
	mkdir -p build
	$(CC) $(CFLAGS) -shared -fPIC -Isdk/include $(wildcard *.c) -o $@ $(LDFLAGS)

.PHONY: test
test: $(LIBRARY)
	test "$$(TENON_HOME=build/home "$(TENON)" tool --plugins build my_plugin)" = "Hello from C!"
	@echo passed
