/* Provides `relay`: what a plugin in C pays to answer and to call, with the kit's JSON. */
#include "tenon_kit.h"
#include <stdio.h>

typedef struct {
    const TenonHandle *context, *work;
} Relay;

static TenonStatus add(const Relay *self, const char *args, TenonReply *reply) {
    unsigned long times = 0;
    if (sscanf(args, "{\"times\":%lu}", &times) != 1) return tenon_fail(reply, TENON_INVALID, "it needs `times`");
    for (; times > 0; times--) {
        TenonResult sum = tenon_call(self->context, self->work, "add", "{\"a\": 40, \"b\": 2}", NULL);
        if (sum.status != TENON_OK || strcmp(sum.text, "42") != 0) return tenon_finish(&sum, reply);
        tenon_free(&sum);
    }
    return TENON_OK;
}

static TenonStatus answer(void *data, TenonCall *call, TenonReply *reply, const TenonWaker *waker,
                          const TenonHandle *caller) {
    (void)waker, (void)caller;
    TenonResult args = tenon_args(call);
    if (args.status != TENON_OK) return tenon_finish(&args, reply);
    char length[24];
    snprintf(length, sizeof length, "%zu", args.len);
    TenonStatus status = tenon_is(call, "add") ? add(data, args.text, reply) : tenon_answer(reply, length);
    tenon_free(&args);
    return status;
}

static void drop(void *data) {
    Relay *self = data;
    tenon_host->release(self->work);
    tenon_host->release(self->context);
    free(self);
}

static TenonStatus apply(const TenonHandle *context, const TenonCall *call, TenonReply *reply) {
    (void)call;
    TenonResult work = tenon_call(context, context, "service", "{\"name\": \"work\"}", NULL);
    if (work.status != TENON_OK) return tenon_finish(&work, reply);
    Relay *self = malloc(sizeof *self);
    if (self) *self = (Relay){context, work.handle}, work.handle = NULL;
    tenon_free(&work);
    if (!self) return tenon_fail(reply, TENON_FAILED, "out of memory");
    tenon_host->retain(context);

    TenonObject own = {sizeof own, 0, self, answer, drop};
    const TenonHandle *object = tenon_host->export_object(context, &own);
    if (!object) return tenon_fail(reply, TENON_DISPOSED, "the library is being unloaded");
    const char *service = "{\"name\": \"relay\", \"object\": {\"$handle\": 0}}";
    TenonStatus status = tenon_register(context, "provide", service, object, reply);
    tenon_host->release(object);
    return status;
}

TENON_PLUGIN(apply, "name=relay\ninject=work\nprovide=relay\n");
