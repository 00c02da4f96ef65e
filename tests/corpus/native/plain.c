/* No library but libc: the cheapest swap, to compare the others with. */
#include "subject.h"

const char *subject_square(void *instance, uint64_t n, Answer *answer) {
    (void)instance;
    answer->square = n * n;
    return NULL;
}
