/* An OpenMP loop. libgomp keeps a team of threads for each thread that has run one. */
#include "subject.h"

const char *subject_square(void *instance, uint64_t n, Answer *answer) {
    (void)instance;
    uint64_t sum = 0;
#pragma omp parallel for reduction(+ : sum)
    for (uint64_t i = 0; i < n; i++) sum += 2 * i + 1;
    answer->square = sum;
    return NULL;
}
