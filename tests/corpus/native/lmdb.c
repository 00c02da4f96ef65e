/* The system's LMDB, which forbids a process to open one database twice. */
#include "subject.h"
#include <lmdb.h>
#include <string.h>

static uint64_t number(MDB_val value) {
    uint64_t number;
    memcpy(&number, value.mv_data, sizeof number);
    return number;
}

static const char *outcome(int code) { return code ? mdb_strerror(code) : NULL; }

const char *subject_start(void **instance) {
    MDB_env *env;
    int code = mdb_env_create(&env);
    if (code) return outcome(code);
    code = mdb_env_set_mapsize(env, 1 << 28);
    if (!code) code = mdb_env_open(env, "store.mdb", MDB_NOSUBDIR, 0600);
    if (code) mdb_env_close(env);
    *instance = env;
    return outcome(code);
}

void subject_stop(void *env) { mdb_env_close(env); }

static int begin(MDB_env *env, unsigned flags, MDB_txn **transaction, MDB_dbi *table) {
    int code = mdb_txn_begin(env, NULL, flags, transaction);
    if (code) return code;
    code = mdb_dbi_open(*transaction, NULL, 0, table);
    if (code) mdb_txn_abort(*transaction);
    return code;
}

const char *subject_square(void *env, uint64_t n, Answer *answer) {
    uint64_t square = n * n;
    MDB_val key = {sizeof n, &n}, value = {sizeof square, &square};
    MDB_txn *transaction;
    MDB_dbi table;
    int code = begin(env, 0, &transaction, &table);
    if (code) return outcome(code);
    code = mdb_put(transaction, table, &key, &value, 0);
    if (code) mdb_txn_abort(transaction);
    else code = mdb_txn_commit(transaction);

    if (!code) code = begin(env, MDB_RDONLY, &transaction, &table);
    if (code) return outcome(code);
    code = mdb_get(transaction, table, &key, &value);
    if (!code) answer->square = number(value);
    mdb_txn_abort(transaction);
    return outcome(code);
}

const char *subject_audit(void *env, FILE *rows) {
    MDB_txn *transaction;
    MDB_dbi table;
    int code = begin(env, MDB_RDONLY, &transaction, &table);
    if (code) return outcome(code);
    MDB_cursor *cursor;
    code = mdb_cursor_open(transaction, table, &cursor);
    if (!code) {
        MDB_val key, value;
        while (!(code = mdb_cursor_get(cursor, &key, &value, MDB_NEXT))) subject_row(rows, number(key), number(value));
        mdb_cursor_close(cursor);
    }
    mdb_txn_abort(transaction);
    return code == MDB_NOTFOUND ? NULL : outcome(code);
}
