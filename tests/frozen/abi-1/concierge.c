/* The concierge as it was written for version 1 of the ABI, beside that version's headers. Never edit these files. */
#include "tenon_kit.h"
#include <stdatomic.h>
#include <stdio.h>

/* One for each time that the plugin is applied: during a swap, two are alive at once. */
typedef struct {
    const TenonHandle *context, *greeter;
    atomic_uint visitors;
} Concierge;

/* Passes its arguments, {"name": …}, on to the greeter. */
static TenonStatus welcome(Concierge *self, const TenonCall *call, TenonReply *reply) {
    TenonResult args = tenon_args(call);
    if (args.status != TENON_OK) return tenon_finish(&args, reply);
    TenonResult greeting = tenon_call(self->context, self->greeter, "greet", args.text, NULL);
    tenon_free(&args);
    if (greeting.status != TENON_OK) return tenon_finish(&greeting, reply);

    size_t size = greeting.len + 64;
    char *json = malloc(size);
    if (json) snprintf(json, size, "{\"greeting\": %s, \"visitors\": %u}", greeting.text, atomic_load(&self->visitors));
    TenonStatus status = json ? tenon_answer(reply, json) : tenon_fail(reply, TENON_FAILED, "out of memory");
    free(json);
    tenon_free(&greeting);
    return status;
}

/* One object is both the service and the listener, whose calls have no name. */
static TenonStatus answer(void *data, TenonCall *call, TenonReply *reply, const TenonWaker *waker,
                          const TenonHandle *caller) {
    (void)waker, (void)caller;
    Concierge *self = data;
    if (tenon_is(call, "welcome")) return welcome(self, call, reply);
    if (!tenon_is(call, "")) return tenon_fail(reply, TENON_UNKNOWN_METHOD, "`concierge` has only `welcome`");
    atomic_fetch_add(&self->visitors, 1);
    return TENON_OK;
}

static void drop(void *data) {
    Concierge *self = data;
    tenon_host->release(self->greeter);
    tenon_host->release(self->context);
    free(self);
}

/* If this fails halfway, the host undoes what it has registered, and the old build goes on serving. */
static TenonStatus apply(const TenonHandle *context, const TenonCall *call, TenonReply *reply) {
    (void)call;
    TenonResult greeter = tenon_call(context, context, "service", "{\"name\": \"greeter\"}", NULL);
    if (greeter.status != TENON_OK) return tenon_finish(&greeter, reply);
    Concierge *self = malloc(sizeof *self);
    if (self) *self = (Concierge){context, greeter.handle, 0}, greeter.handle = NULL;
    tenon_free(&greeter);
    if (!self) return tenon_fail(reply, TENON_FAILED, "out of memory");
    tenon_host->retain(context);

    TenonObject own = {sizeof own, 0, self, answer, drop};
    const TenonHandle *object = tenon_host->export_object(context, &own);
    if (!object) return tenon_fail(reply, TENON_DISPOSED, "the library is being unloaded");
    const char *service = "{\"name\": \"concierge\", \"object\": {\"$handle\": 0}}";
    const char *listener = "{\"name\": \"door/opened\", \"object\": {\"$handle\": 0}}";
    TenonStatus status = tenon_register(context, "provide", service, object, reply);
    if (status == TENON_OK) status = tenon_register(context, "listen", listener, object, reply);
    tenon_host->release(object);
    return status;
}

TENON_PLUGIN(apply, "name=concierge\nversion=1.0.0\ninject=greeter\nprovide=concierge\n");
