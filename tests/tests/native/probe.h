/* A plugin in C or C++ whose service answers every call with `answer()`. The file that includes this defines the rest. */
#include "tenon_kit.h"
#include <stdio.h>

#ifndef NAME
#define NAME "probe"
#endif

/* Runs in `apply`, which fails unless it returns 0. */
TENON_INTERNAL int start(const TenonHandle *context);
TENON_INTERNAL int answer(void);
/* Runs when the instance is disposed. */
TENON_INTERNAL void stop(void);

static TenonStatus serve(void *data, TenonCall *call, TenonReply *reply, const TenonWaker *waker,
                         const TenonHandle *caller) {
    (void)data, (void)call, (void)waker, (void)caller;
    char json[16];
    snprintf(json, sizeof json, "%d", answer());
    return tenon_answer(reply, json);
}

static void drop(void *data) {
    (void)data;
    stop();
}

static TenonStatus apply(const TenonHandle *context, const TenonCall *call, TenonReply *reply) {
    (void)call;
    if (start(context) != 0) return tenon_fail(reply, TENON_FAILED, "it did not start");
    TenonObject own = {sizeof own, 0, NULL, serve, drop};
    const TenonHandle *object = tenon_host->export_object(context, &own);
    TenonStatus status =
        tenon_register(context, "provide", "{\"name\": \"" NAME "\", \"object\": {\"$handle\": 0}}", object, reply);
    tenon_host->release(object);
    return status;
}

#ifdef __cplusplus
extern "C" TENON_EXPORT TenonStatus tenon_plugin(const TenonHost *, const TenonModule *, TenonLibrary *);
#endif
TENON_PLUGIN(apply, "name=" NAME "\nprovide=" NAME "\n");
