# Builds the C and C++ plugins into OUT, with no flag but those that their libraries ask for. ../run sets the variables.
CFLAGS := -fPIC -Wall -Wextra -Werror
ABI := ../../../plugin-sdk/abi/include
package = $(shell pkg-config --cflags --libs $(1))

$(OUT)/c-sqlite.so: FLAGS = $(call package,sqlite3)
$(OUT)/c-lmdb.so: FLAGS = $(call package,lmdb)
$(OUT)/c-leveldb.so: FLAGS = -lleveldb
$(OUT)/c-lua.so: FLAGS = $(call package,lua5.4)
$(OUT)/c-zlib.so: FLAGS = $(call package,zlib)
$(OUT)/c-curl.so: FLAGS = $(call package,libcurl)
$(OUT)/c-libxml2.so: FLAGS = $(call package,libxml-2.0)
$(OUT)/c-glib.so: FLAGS = $(call package,glib-2.0)
$(OUT)/c-openmp.so: FLAGS = -fopenmp
$(OUT)/c-thread.so: FLAGS = -pthread

$(OUT)/c-%.so: %.c $(OUT)/subject.o
	$(CC) $(CFLAGS) -shared $^ $(FLAGS) -o $@

$(OUT)/cpp-%.so: %.cpp $(OUT)/subject.o
	$(CXX) $(CFLAGS) -std=c++17 -shared $^ -o $@

$(OUT)/c-rocksdb.so: leveldb.c $(OUT)/subject.o
	$(CC) $(CFLAGS) -DROCKSDB -shared $^ -lrocksdb -o $@

$(OUT)/c-sqlite-linked.so: sqlite.c $(OUT)/subject.o $(OUT)/sqlite3.o
	$(CC) $(CFLAGS) -I$(AMALGAMATION) -shared $^ -o $@

$(OUT)/sqlite3.o: $(AMALGAMATION)/sqlite3.c
	$(CC) -fPIC -c $< -o $@

$(OUT)/subject.o: subject.c subject.h $(wildcard $(ABI)/*.h)
	$(CC) $(CFLAGS) -I$(ABI) -c $< -o $@
