/* What each C or C++ plugin of the corpus defines. subject.c makes the service of ../api from it.
 * A function that returns text returns null for success, and otherwise a message that outlives the call. */
#ifndef SUBJECT_H
#define SUBJECT_H

#include <stdint.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A square, and the build that worked it out. `build` is already set to this one's number. */
typedef struct {
    unsigned build;
    uint64_t square;
} Answer;

/* Squares `n` with the library under test, on any thread. A store's success acknowledges the row. */
const char *subject_square(void *instance, uint64_t n, Answer *answer);
/* Optional: makes the data of one instance, in `apply`. */
const char *subject_start(void **instance);
/* Optional: frees it, when the service is dropped. */
void subject_stop(void *instance);
/* For stores: checks the store's integrity, and gives each row to subject_row. */
const char *subject_audit(void *instance, FILE *rows);

/* These two are given. */
unsigned subject_build(void);
void subject_row(FILE *rows, uint64_t n, uint64_t square);

#ifdef __cplusplus
}
#endif
#endif
