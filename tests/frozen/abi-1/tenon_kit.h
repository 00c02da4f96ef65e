/* Conveniences over tenon.h for a plugin in C that speaks JSON, with GCC or Clang. None of this is part of the ABI.
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0 */
#ifndef TENON_KIT_H
#define TENON_KIT_H

#include "tenon.h"
#include <stdlib.h>
#include <string.h>

#ifdef __APPLE__
#define TENON_IN_SECTION(KIND) __attribute__((used, section("__DATA," TENON_##KIND##_MACH_O_SECTION)))
#elif defined(__ELF__) && (defined(__clang__) ? __clang_major__ >= 13 : __GNUC__ >= 11)
/* Without `retain`, the linker's --gc-sections drops the section. */
#define TENON_IN_SECTION(KIND) __attribute__((used, retain, section(TENON_##KIND##_SECTION)))
#else
#define TENON_IN_SECTION(KIND) __attribute__((used, section(TENON_##KIND##_SECTION)))
#endif
#ifdef _WIN32
#define TENON_EXPORT __declspec(dllexport)
#define TENON_INTERNAL
#else
#define TENON_EXPORT __attribute__((visibility("default")))
#define TENON_INTERNAL __attribute__((visibility("hidden")))
#endif

/* Set before any of the plugin's functions is called. */
extern TENON_INTERNAL const TenonHost *tenon_host;
extern TENON_INTERNAL const TenonModule *tenon_module;

/* The plugin's `apply`. `context` is borrowed, and `call` has the arguments {config, state, context}. */
typedef TenonStatus (*TenonApplyFn)(const TenonHandle *context, const TenonCall *call, TenonReply *reply);

/* Defines the manifest and the entry point; use it once. LINES is a string literal of `key=value\n` lines. */
#define TENON_PLUGIN(APPLY, LINES)                                                                                     \
    const TenonHost *tenon_host;                                                                                       \
    const TenonModule *tenon_module;                                                                                   \
    TENON_EXPORT TenonStatus tenon_plugin(const TenonHost *host, const TenonModule *module, TenonLibrary *library) {   \
        static TenonApplyFn apply_ = APPLY;                                                                            \
        static const TenonObject plugin_ = {sizeof plugin_, 0, &apply_, tenon_answer_apply_, NULL};                    \
        tenon_host = host, tenon_module = module, library->plugin = &plugin_;                                          \
        return TENON_OK;                                                                                               \
    }                                                                                                                  \
    TENON_IN_SECTION(MANIFEST) static const char tenon_manifest_[] = TENON_MANIFEST_MAGIC "\nabi=1\n" LINES

/* Embeds a string literal as the file NAME: "patch", "config-schema" or "assets/…". ID is any unused identifier. */
#define TENON_EMBED(ID, NAME, TEXT)                                                                                    \
    TENON_IN_SECTION(EMBEDDED) static const struct {                                                                   \
        char magic[4];                                                                                                 \
        unsigned char lengths[8];                                                                                      \
        char bytes[sizeof(NAME TEXT)];                                                                                 \
    } ID = {{'t', 'n', 'f', '1'}, {TENON_LENGTH_(NAME), TENON_LENGTH_(TEXT)}, NAME TEXT}
#define TENON_LENGTH_(S) TENON_BYTE_(S, 0), TENON_BYTE_(S, 8), TENON_BYTE_(S, 16), TENON_BYTE_(S, 24)
#define TENON_BYTE_(S, SHIFT) ((sizeof(S) - 1) >> SHIFT & 0xff)

static inline TenonBytes tenon_text(const char *text) {
    TenonBytes bytes = {(const uint8_t *)text, strlen(text)};
    return bytes;
}

/* Whether this is a call of `method`. A listener's or callback's is "". */
static inline bool tenon_is(const TenonCall *call, const char *method) {
    TenonBytes name = call->method->name;
    return name.len == strlen(method) && (name.len == 0 || memcmp(name.ptr, method, name.len) == 0);
}

/* Ends a call with an error: `return tenon_fail(…)`. */
static inline TenonStatus tenon_fail(TenonReply *reply, TenonStatus status, const char *message) {
    TenonValue value = {tenon_text(message), NULL, 0};
    reply->accept(reply, status, &value);
    return status;
}

/* Ends a call with a result: `return tenon_answer(…)`. */
static inline TenonStatus tenon_answer(TenonReply *reply, const char *json) {
    TenonValue value = {tenon_text(json), NULL, 0};
    return tenon_host->from_json(&value, reply);
}

/* Logs at a level from 1 (error) to 5 (trace). */
static inline void tenon_log(uint32_t level, const char *message) {
    if (tenon_host->log_enabled(tenon_module, level, tenon_text("c")))
        tenon_host->log(tenon_module, level, tenon_text("c"), tenon_text(message));
}

/* An outcome that the plugin owns. Give it to tenon_free or tenon_finish. */
typedef struct TenonResult {
    TenonReply reply_;
    TenonStatus status;
    /* The result as JSON, or the failure's message. Null only if memory ran out, which counts as a failure. */
    char *text;
    size_t len;
    /* The result's first handle, or null. To keep it, copy it and set this to null. */
    const TenonHandle *handle;
} TenonResult;

static inline void tenon_free(TenonResult *result) {
    free(result->text);
    if (result->handle) tenon_host->release(result->handle);
    result->text = NULL, result->handle = NULL;
}

/* Frees `result` and returns its status. A failure's message goes to `reply`, so the call must then return that. */
static inline TenonStatus tenon_finish(TenonResult *result, TenonReply *reply) {
    if (result->status != TENON_OK) tenon_fail(reply, result->status, result->text ? result->text : "out of memory");
    tenon_free(result);
    return result->status;
}

static inline void tenon_copy_(TenonReply *reply, TenonStatus status, const TenonValue *value) {
    TenonResult *result = (TenonResult *)reply;
    result->len = value ? value->bytes.len : 0;
    result->text = (char *)calloc(result->len + 1, 1);
    result->status = result->text ? status : TENON_FAILED;
    if (result->text && result->len) memcpy(result->text, value->bytes.ptr, result->len);
    if (value && value->handle_count) tenon_host->retain(result->handle = value->handles[0]);
}

static inline void tenon_copy_as_json_(TenonReply *reply, TenonStatus status, const TenonValue *value) {
    static const TenonValue nil = {{NULL, 0}, NULL, 0};
    reply->accept = tenon_copy_;
    if (status == TENON_OK) tenon_host->to_json(value ? value : &nil, reply);
    else tenon_copy_(reply, status, value);
}

/* A call's arguments as JSON. */
static inline TenonResult tenon_args(const TenonCall *call) {
    TenonResult json = {{tenon_copy_, 0}, TENON_OK, NULL, 0, NULL};
    tenon_copy_as_json_(&json.reply_, TENON_OK, call->args);
    return json;
}

/* Calls `method` of `target` and waits for the end. In `json`, {"$handle": 0} stands for `handle`, which may be null. */
static inline TenonResult tenon_call(const TenonHandle *context, const TenonHandle *target, const char *method,
                                     const char *json, const TenonHandle *handle) {
    TenonResult encoded = {{tenon_copy_, 0}, TENON_OK, NULL, 0, NULL};
    if (tenon_answer(&encoded.reply_, json) != TENON_OK || encoded.status != TENON_OK) return encoded;
    TenonResult result = {{tenon_copy_as_json_, 0}, TENON_OK, NULL, 0, NULL};
    TenonValue args = {{(const uint8_t *)encoded.text, encoded.len}, &handle, handle ? 1u : 0u};
    TenonMethod named = {tenon_text(method), 0};
    TenonCall call = {sizeof call, &named, NULL, &args, NULL, NULL};
    TenonStatus status = tenon_host->call(target, &call, &result.reply_, NULL, context);
    if (result.reply_.accept != tenon_copy_) tenon_copy_as_json_(&result.reply_, status, NULL);
    tenon_free(&encoded);
    return result;
}

/* Calls a method of the context that registers something, such as `provide`. It ends as tenon_finish does. */
static inline TenonStatus tenon_register(const TenonHandle *context, const char *method, const char *json,
                                         const TenonHandle *object, TenonReply *reply) {
    TenonResult effect = tenon_call(context, context, method, json, object);
    return tenon_finish(&effect, reply);
}

static inline TenonStatus tenon_answer_apply_(void *apply, TenonCall *call, TenonReply *reply, const TenonWaker *waker,
                                              const TenonHandle *caller) {
    (void)waker, (void)caller;
    if (!tenon_is(call, "apply")) return tenon_fail(reply, TENON_UNKNOWN_METHOD, "this plugin has only `apply`");
    return (*(TenonApplyFn *)apply)(call->args->handles[0], call, reply);
}

#endif
