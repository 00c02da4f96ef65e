/* Provides `acme`, which answers every call with ANSWER. It does not start if that is "fail". */
#include "tenon_kit.h"

static TenonStatus answer(void *data, TenonCall *call, TenonReply *reply, const TenonWaker *waker,
                          const TenonHandle *caller) {
    (void)data, (void)call, (void)waker, (void)caller;
    return tenon_answer(reply, "\"" ANSWER "\"");
}

static TenonStatus apply(const TenonHandle *context, const TenonCall *call, TenonReply *reply) {
    (void)call;
    if (strcmp(ANSWER, "fail") == 0) return tenon_fail(reply, TENON_FAILED, "this build is a bad one");
    TenonObject own = {sizeof own, 0, NULL, answer, NULL};
    const TenonHandle *object = tenon_host->export_object(context, &own);
    TenonStatus status =
        tenon_register(context, "provide", "{\"name\": \"acme\", \"object\": {\"$handle\": 0}}", object, reply);
    tenon_host->release(object);
    return status;
}

TENON_PLUGIN(apply, "name=acme\nversion=" VERSION "\nprovide=acme\n");
