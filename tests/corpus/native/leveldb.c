/* The system's LevelDB or, with -DROCKSDB, its RocksDB. Their C interfaces differ only in the prefix. Both lock their
 * folder and compact on threads of their own. */
#include "subject.h"
#include <string.h>

#ifdef ROCKSDB
#include <rocksdb/c.h>
#define DB(name) rocksdb_##name
#else
#include <leveldb/c.h>
#define DB(name) leveldb_##name
#endif

static uint64_t number(const char *bytes) {
    uint64_t number;
    memcpy(&number, bytes, sizeof number);
    return number;
}

const char *subject_start(void **instance) {
    char *error = NULL;
    DB(options_t) *options = DB(options_create)();
    DB(options_set_create_if_missing)(options, 1);
    DB(options_set_paranoid_checks)(options, 1);
    *instance = DB(open)(options, "store", &error);
    DB(options_destroy)(options);
    return error;
}

void subject_stop(void *database) { DB(close)(database); }

const char *subject_square(void *database, uint64_t n, Answer *answer) {
    char *error = NULL;
    uint64_t square = n * n;
    DB(writeoptions_t) *writing = DB(writeoptions_create)();
    DB(put)(database, writing, (const char *)&n, sizeof n, (const char *)&square, sizeof square, &error);
    DB(writeoptions_destroy)(writing);
    if (error) return error;

    size_t length;
    DB(readoptions_t) *reading = DB(readoptions_create)();
    char *value = DB(get)(database, reading, (const char *)&n, sizeof n, &length, &error);
    DB(readoptions_destroy)(reading);
    if (!value) return error ? error : "the row is gone";
    answer->square = number(value);
    DB(free)(value);
    return NULL;
}

const char *subject_audit(void *database, FILE *rows) {
    char *error = NULL;
    size_t length;
    DB(readoptions_t) *reading = DB(readoptions_create)();
    DB(readoptions_set_verify_checksums)(reading, 1);
    DB(iterator_t) *row = DB(create_iterator)(database, reading);
    for (DB(iter_seek_to_first)(row); DB(iter_valid)(row); DB(iter_next)(row))
        subject_row(rows, number(DB(iter_key)(row, &length)), number(DB(iter_value)(row, &length)));
    DB(iter_get_error)(row, &error);
    DB(iter_destroy)(row);
    DB(readoptions_destroy)(reading);
    return error;
}
