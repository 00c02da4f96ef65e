/* SQLite in WAL mode: the system's, or the amalgamation linked in. One connection serves all threads. */
#include "subject.h"
#include <sqlite3.h>
#include <string.h>

const char *subject_start(void **instance) {
    sqlite3 *database;
    int code = sqlite3_open("store.db", &database);
    if (code == SQLITE_OK) {
        sqlite3_busy_timeout(database, 5000);
        const char *schema = "PRAGMA journal_mode = WAL;"
                             "CREATE TABLE IF NOT EXISTS squares (n INTEGER PRIMARY KEY, square INTEGER);"
                             "CREATE TABLE IF NOT EXISTS starts (at TEXT);"
                             "INSERT INTO starts VALUES (datetime())";
        code = sqlite3_exec(database, schema, NULL, NULL, NULL);
    }
    if (code != SQLITE_OK) {
        sqlite3_close(database);
        return sqlite3_errstr(code);
    }
    *instance = database;
    return NULL;
}

void subject_stop(void *database) { sqlite3_close(database); }

const char *subject_square(void *database, uint64_t n, Answer *answer) {
    /* The row is committed when the statement ends, so no other thread's may be open meanwhile. */
    sqlite3_mutex_enter(sqlite3_db_mutex(database));
    sqlite3_stmt *insert;
    int code = sqlite3_prepare_v2(database, "INSERT INTO squares VALUES (?1, ?1 * ?1) RETURNING square", -1, &insert, NULL);
    if (code == SQLITE_OK) {
        sqlite3_bind_int64(insert, 1, (sqlite3_int64)n);
        if (sqlite3_step(insert) == SQLITE_ROW) answer->square = (uint64_t)sqlite3_column_int64(insert, 0);
        code = sqlite3_finalize(insert);
    }
    sqlite3_mutex_leave(sqlite3_db_mutex(database));
    return code == SQLITE_OK ? NULL : sqlite3_errstr(code);
}

static int is_not_ok(void *unused, int columns, char **values, char **names) {
    (void)unused, (void)columns, (void)names;
    return strcmp(values[0], "ok") != 0;
}

const char *subject_audit(void *database, FILE *rows) {
    if (sqlite3_exec(database, "PRAGMA integrity_check", is_not_ok, NULL, NULL) != SQLITE_OK)
        return "the integrity check failed";
    sqlite3_stmt *select;
    int code = sqlite3_prepare_v2(database, "SELECT n, square FROM squares", -1, &select, NULL);
    if (code != SQLITE_OK) return sqlite3_errstr(code);
    while (sqlite3_step(select) == SQLITE_ROW)
        subject_row(rows, (uint64_t)sqlite3_column_int64(select, 0), (uint64_t)sqlite3_column_int64(select, 1));
    code = sqlite3_finalize(select);
    return code == SQLITE_OK ? NULL : sqlite3_errstr(code);
}
