/* A tool for the agent. sdk/docs/c.md says how to provide and use services, and to listen to events. */
#include "tenon_kit.h"

/* The tool's body. It may be called from several threads at once. `tenon_args(call)` gives the call as JSON. */
static TenonStatus run(void *data, TenonCall *call, TenonReply *reply, const TenonWaker *waker,
                       const TenonHandle *caller) {
    (void)data, (void)call, (void)waker, (void)caller;
    return tenon_answer(reply, "{\"value\": \"Hello from C!\"}");
}

/* What this registers goes when the plugin does. */
static TenonStatus apply(const TenonHandle *context, const TenonCall *call, TenonReply *reply) {
    (void)call;
    TenonObject body = {sizeof body, 0, NULL, run, NULL};
    const TenonHandle *handle = tenon_host->export_object(context, &body);
    if (!handle) return tenon_fail(reply, TENON_DISPOSED, "the library is being unloaded");
    const char *tool = "{\"name\": \"tools\", \"key\": \"my_plugin\", \"value\": {"
                       "\"description\": \"Say hello from C.\","
                       "\"parameters\": \"{\\\"type\\\": \\\"object\\\", \\\"properties\\\": {}}\","
                       "\"execute\": {\"$handle\": 0}}}";
    TenonStatus status = tenon_register(context, "add", tool, handle, reply);
    tenon_host->release(handle);
    return status;
}

TENON_PLUGIN(apply, "name=my-plugin\nversion=0.1.0\n");
