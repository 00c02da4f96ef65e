/* Starts a thread in the plugin's own code, and never stops it. */
#include "subject.h"
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

static atomic_uint seen_build;

static void *refresh(void *unused) {
    for (;;) {
        seen_build = subject_build();
        usleep(20000);
    }
    return unused;
}

const char *subject_start(void **instance) {
    *instance = NULL;
    seen_build = subject_build();
    pthread_t thread;
    if (pthread_create(&thread, NULL, refresh, NULL)) return "the thread did not start";
    pthread_detach(thread);
    return NULL;
}

const char *subject_square(void *instance, uint64_t n, Answer *answer) {
    (void)instance;
    answer->build = seen_build;
    answer->square = n * n;
    return NULL;
}
