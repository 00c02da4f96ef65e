/* GLib: a main loop on a thread, where a timeout source answers the questions that are queued. */
#include "subject.h"
#include <glib.h>

typedef struct {
    GMainLoop *loop;
    GThread *thread;
    GAsyncQueue *questions;
} Worker;

typedef struct {
    uint64_t n;
    Answer *answer;
    GAsyncQueue *done;
} Question;

static gboolean answer_all(gpointer data) {
    Worker *worker = data;
    Question *question;
    while ((question = g_async_queue_try_pop(worker->questions))) {
        *question->answer = (Answer){subject_build(), question->n * question->n};
        GAsyncQueue *done = g_async_queue_ref(question->done);
        g_async_queue_push(done, question);
        g_async_queue_unref(done);
    }
    return G_SOURCE_CONTINUE;
}

static gpointer run(gpointer loop) {
    g_main_loop_run(loop);
    return NULL;
}

static gboolean quit(gpointer loop) {
    g_main_loop_quit(loop);
    return G_SOURCE_REMOVE;
}

static void add_timeout(Worker *worker, GSourceFunc callback, gpointer data) {
    GSource *timeout = g_timeout_source_new(1);
    g_source_set_callback(timeout, callback, data, NULL);
    g_source_attach(timeout, g_main_loop_get_context(worker->loop));
    g_source_unref(timeout);
}

const char *subject_start(void **instance) {
    Worker *worker = g_new(Worker, 1);
    GMainContext *context = g_main_context_new();
    worker->loop = g_main_loop_new(context, FALSE);
    g_main_context_unref(context);
    worker->questions = g_async_queue_new();
    add_timeout(worker, answer_all, worker);
    worker->thread = g_thread_new("worker", run, worker->loop);
    *instance = worker;
    return NULL;
}

void subject_stop(void *instance) {
    Worker *worker = instance;
    /* A loop that is told to quit before it has begun to run would run for ever. */
    add_timeout(worker, quit, worker->loop);
    g_thread_join(worker->thread);
    g_main_loop_unref(worker->loop);
    g_async_queue_unref(worker->questions);
    g_free(worker);
}

const char *subject_square(void *instance, uint64_t n, Answer *answer) {
    Worker *worker = instance;
    Question question = {n, answer, g_async_queue_new()};
    g_async_queue_push(worker->questions, &question);
    g_async_queue_pop(question.done);
    g_async_queue_unref(question.done);
    return NULL;
}
