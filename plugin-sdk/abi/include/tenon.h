/* The contract between a Tenon host and its plugins, for C99 and C++. tenon_kit.h adds conveniences.
 *
 * Everything is a handle, and the one verb is TenonHost.call. A plugin is an object with the method `apply`, and may
 * have `describe` and `check`; its context is a handle with methods such as `provide` and `listen`. docs/abi.md lists
 * them.
 *
 * Rules that hold for every item here:
 * - A pointer is BORROWED UNTIL THE FUNCTION THAT RECEIVED IT RETURNS, unless its comment says otherwise. Nothing is
 *   ever freed by the side that did not allocate it.
 * - Every function may be called from any thread, from several at once, and from inside another. None unwinds: no
 *   exception and no longjmp may leave one.
 * - A struct that starts with `size` grows only at its end. A field past `size` is absent.
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0 */
#ifndef TENON_H
#define TENON_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The ABI's version. Additions keep it; only a change that breaks old plugins would raise it. */
#define TENON_ABI_VERSION 1

/* The manifest is read before any of the library's code runs. It is UTF-8 text in this section: the magic line, then
 * one `key=value` a line. NUL bytes and unknown keys are skipped.
 *
 *   abi, name        required
 *   version          a semantic version; by default 0.0.0
 *   entry            the symbol of the TenonEntry function
 *   inject           repeated: a service that must be active for `apply` to run
 *   provide          repeated: a service that it may provide
 *   intercept        repeated: a waterfall that it may listen to, and that fails while it is not active
 *   required=true    a host does not boot without it
 *   exclusive=true   it must stop before its successor starts
 *   state=true       it hands state to its successor */
#define TENON_MANIFEST_SECTION ".tenon"
#define TENON_MANIFEST_MACH_O_SECTION "__tenon" /* In the segment __DATA. */
#define TENON_MANIFEST_MAGIC "tenon-plugin"
#define TENON_DEFAULT_ENTRY "tenon_plugin"

/* Embedded files are records in this section, with any number of NUL bytes between them. A record is the magic, the
 * lengths of its name and of its contents (each 32 bits, little-endian), the name, and the contents. The names are
 * `patch`, `config-schema` and `assets/NAME`. */
#define TENON_EMBEDDED_SECTION ".tenonf"
#define TENON_EMBEDDED_MACH_O_SECTION "__tenonf"
#define TENON_EMBEDDED_MAGIC "tnf1"

/* How a call or a poll ended. A failure's reply is a UTF-8 message; read unknown codes as TENON_FAILED. */
typedef uint32_t TenonStatus;
#define TENON_OK 0u              /* Done. The result, if there is one, went to the reply. */
#define TENON_PENDING 1u         /* Still running: TenonCall.future is set, and the waker will be woken. */
#define TENON_HELD 2u            /* Not started, because of a swap. Call again when woken. Only the host says this. */
#define TENON_BY_NAME 3u         /* Not started: the callee does not take this selector. Call again by name. */
#define TENON_FAILED 16u         /* The callee reported an error. */
#define TENON_PANICKED 17u       /* The callee panicked. */
#define TENON_DISPOSED 18u       /* The caller's or the callee's fiber has been disposed. */
#define TENON_UNAVAILABLE 19u    /* The service has no provider, or the waterfall lacks one of its gates. */
#define TENON_UNKNOWN_METHOD 20u /* The callee has no such method. */
#define TENON_INVALID 21u        /* An argument or a result did not fit its type. */

/* A counted reference, made by the host, to a context, service, callback, stream or other object. */
typedef struct TenonHandle TenonHandle;
/* A library as the host knows it. Valid for as long as the library is mapped. */
typedef struct TenonModule TenonModule;

/* Borrowed bytes, with no NUL after them; UTF-8 where they are text. `ptr` may be null when `len` is 0. */
typedef struct TenonBytes {
    const uint8_t *ptr;
    size_t len;
} TenonBytes;

/* One MessagePack value. No bytes at all mean nil. {"$handle": N} inside it stands for handles[N]. */
typedef struct TenonValue {
    TenonBytes bytes;
    /* Borrowed; TenonHost.retain keeps one. May be null when there are none. */
    const TenonHandle *const *handles;
    size_t handle_count;
} TenonValue;

/* One plain argument. What it points to may be read until the call has ended, but only from inside its `call`, `poll`
 * and `drop`: a caller may forget a future, and another thread would not learn of that. */
typedef union TenonPlain {
    /* A number or a boolean, in its native layout, in the first bytes. */
    uint64_t number;
    /* The address and element count of a string, slice or struct. */
    TenonBytes data;
} TenonPlain;

/* Which method is called. */
typedef struct TenonMethod {
    /* Empty for a callback, a listener or a disposer. */
    TenonBytes name;
    /* 0 for a call by name: every argument is in TenonCall.args, and the result is a value.
     * Otherwise a hash of the name and of the layout of the plain arguments, which are in TenonCall.plain, and of a
     * numeric result, which goes to TenonReply.number. A callee that does not know it returns TENON_BY_NAME. */
    uint64_t selector;
} TenonMethod;

/* Where a result goes. The caller may keep its own data after these fields. */
typedef struct TenonReply {
    /* Takes the result (TENON_OK) or the failure's message. Called at most once, just before that status is returned.
     * A success without it has the result nil. */
    void (*accept)(struct TenonReply *reply, TenonStatus status, const TenonValue *value);
    /* The numeric result of a call with a selector. */
    uint64_t number;
} TenonReply;

/* Tells a caller to poll again. Its maker keeps its own data after these fields. A plugin only ever receives the
 * host's wakers, so it never points into another library. */
typedef struct TenonWaker {
    /* Makes an owned waker. */
    const struct TenonWaker *(*clone)(const struct TenonWaker *waker);
    /* Wakes the caller, and does not consume the waker. */
    void (*wake)(const struct TenonWaker *waker);
    /* Frees a waker that `clone` made. */
    void (*drop)(const struct TenonWaker *waker);
} TenonWaker;

/* A call that is still running. Its maker keeps its own data after these fields. */
typedef struct TenonFuture {
    /* Returns TENON_PENDING or how the call ended, after which it is not polled again. One thread at a time.
     * Only the waker of the latest poll counts, so clone it anew each time. */
    TenonStatus (*poll)(struct TenonFuture *future, TenonReply *reply, const TenonWaker *waker);
    /* Frees the future, which cancels the call if it has not ended. */
    void (*drop)(struct TenonFuture *future);
} TenonFuture;

/* One call. */
typedef struct TenonCall {
    size_t size;
    const TenonMethod *method;
    /* The plain arguments in order, if the method has a selector. */
    const TenonPlain *plain;
    /* A map of a method's arguments by name, or the one argument of a callback or listener. Null means nil. */
    const TenonValue *args;
    /* For a waterfall's listener, the rest of the chain, which it may call once; for its dispatch, the innermost
     * default. Otherwise null. The host may overwrite it. */
    const TenonHandle *next;
    /* Set with TENON_PENDING. The caller owns it. */
    TenonFuture *future;
} TenonCall;

/* Answers calls on an object. `caller` is the calling fiber's context, or null when the host itself calls.
 * Only an object that reads selectors can get a null `waker`. It must then block until the call has ended. */
typedef TenonStatus (*TenonCallFn)(void *data, TenonCall *call, TenonReply *reply, const TenonWaker *waker,
                                   const TenonHandle *caller);

/* The object reads TenonMethod.selector. Other objects are only ever called by name. */
#define TENON_OBJECT_SELECTORS 1u
/* It counts as a running call for as long as it exists, as a stream does: its fiber retires only after it. */
#define TENON_OBJECT_RUNNING 2u

/* Something of a plugin's that can be called. The host copies this struct and owns `data` from then on. */
typedef struct TenonObject {
    size_t size;
    uint64_t flags;
    /* Passed to both functions. */
    void *data;
    TenonCallFn call;
    /* Frees `data`, once no handle, call or future refers to the object. May be null. */
    void (*drop)(void *data);
} TenonObject;

/* What a plugin is about to do of its own accord; see TenonHost.enter. */
typedef uint32_t TenonWork;
#define TENON_WORK_TASK 0u  /* One step of a task. Held while the fiber's state is being handed over. */
#define TENON_WORK_TIMER 1u /* One firing of a timer. Also held until the fiber is published, refused once replaced. */

/* Runs step(data) once, on the current thread, before it returns. */
typedef void (*TenonRunner)(void (*step)(void *data), void *data);

/* The host's functions. The table is valid for the life of the process. */
typedef struct TenonHost {
    size_t size;
    /* Calls `target` on behalf of `context`'s fiber. With a null `waker` it blocks until the call has ended, and never
     * returns TENON_PENDING or TENON_HELD. */
    TenonStatus (*call)(const TenonHandle *target, TenonCall *call, TenonReply *reply, const TenonWaker *waker,
                        const TenonHandle *context);
    /* Makes an owned handle to `object`, which belongs to `context`'s fiber. It keeps the library mapped, and calls on
     * it fail once that fiber is disposed. Returns null, having dropped the object, if the library is being unloaded.
     * Not named `export`, which C++ reserves. */
    const TenonHandle *(*export_object)(const TenonHandle *context, const TenonObject *object);
    /* Adds one owned reference. */
    void (*retain)(const TenonHandle *handle);
    /* Gives up one owned reference. */
    void (*release)(const TenonHandle *handle);
    /* Runs step(data) on this thread as work of `context`'s fiber, so that a swap can wait for it. Returns TENON_OK if
     * it ran, else TENON_HELD or TENON_DISPOSED. A null `waker` blocks while held. */
    TenonStatus (*enter)(const TenonHandle *context, TenonWork work, const TenonWaker *waker, void (*step)(void *data),
                         void *data);
    /* Replies with the value that the JSON text in json->bytes stands for. Handles pass through. */
    TenonStatus (*from_json)(const TenonValue *json, TenonReply *reply);
    /* Replies with `value` as JSON text, followed by a NUL that `len` leaves out. Handles pass through. */
    TenonStatus (*to_json)(const TenonValue *value, TenonReply *reply);
    /* Whether the host wants log records of this level (1 error, 2 warn, 3 info, 4 debug, 5 trace) and target. */
    bool (*log_enabled)(const TenonModule *module, uint32_t level, TenonBytes target);
    /* Logs one record under the plugin's name. */
    void (*log)(const TenonModule *module, uint32_t level, TenonBytes target, TenonBytes message);
    /* Runs `clean_up` when the current thread exits, unless the library has been unloaded by then. */
    void (*at_thread_exit)(const TenonModule *module, void (*clean_up)(void));
    /* The rest came later: see that `size` covers them. */
    /* Runs a step that blocks this thread until some call has ended. The thread's owner first passes its other work on. */
    TenonRunner block;
    /* Says that the current thread is the library's own, and has work that a call may be waiting for, as an async
     * runtime's worker does. Whatever is about to block the thread then runs inside `hand_off`. */
    void (*own_thread)(TenonRunner hand_off);
} TenonHost;

/* What a library's entry point fills in. The host zeroes it and sets `size` first. */
typedef struct TenonLibrary {
    size_t size;
    /* The plugin. The struct itself must stay valid while the library is mapped; the host does not drop it. */
    const TenonObject *plugin;
    /* Starts to stop the library's own threads, once nothing refers to its objects. Called once; must not block. */
    void (*stop)(void);
    /* Asked after `stop`, until it returns TENON_OK: the library has let go of everything, and may be unmapped.
     * TENON_PENDING means not yet, and TENON_FAILED never. Both write a static text to `reason`.
     * A library without it stays mapped if its imports show that it may leave a thread or a handler behind. */
    TenonStatus (*release)(TenonBytes *reason);
} TenonLibrary;

/* A library's one exported function, called once after it is mapped. Both of the first pointers may be kept. */
typedef TenonStatus (*TenonEntry)(const TenonHost *host, const TenonModule *module, TenonLibrary *library);

#ifdef __cplusplus
}
#endif
#endif
