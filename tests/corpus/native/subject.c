/* The service `subject`, around the functions of subject.h. It is linked into each C and C++ plugin. */
#include "subject.h"
#include "tenon_kit.h"
#include <inttypes.h>

/* The runner writes a build's number after the marker, as it does for ../../fixtures/stamp. */
#define MARKER "@fixture-stamp@:"
static char stamp[512] = MARKER;
static const char *volatile stamped = stamp + sizeof MARKER - 1;

unsigned subject_build(void) { return (unsigned)atoi(stamped); }

void subject_row(FILE *rows, uint64_t n, uint64_t square) {
    fprintf(rows, "%s[%" PRIu64 ",%" PRIu64 "]", ftell(rows) > 1 ? "," : "", n, square);
}

__attribute__((weak)) const char *subject_start(void **instance) {
    *instance = NULL;
    return NULL;
}

__attribute__((weak)) void subject_stop(void *instance) { (void)instance; }

__attribute__((weak)) const char *subject_audit(void *instance, FILE *rows) {
    (void)instance, (void)rows;
    return "this plugin is no store";
}

static TenonStatus square(void *instance, const TenonCall *call, TenonReply *reply) {
    TenonResult args = tenon_args(call);
    if (args.status != TENON_OK) return tenon_finish(&args, reply);
    uint64_t n;
    int found = sscanf(args.text, "{\"n\":%" SCNu64, &n);
    tenon_free(&args);
    if (found != 1) return tenon_fail(reply, TENON_INVALID, "`n` is missing");

    Answer answer = {subject_build(), 0};
    const char *error = subject_square(instance, n, &answer);
    if (error) return tenon_fail(reply, TENON_FAILED, error);
    char json[80];
    snprintf(json, sizeof json, "{\"build\": %u, \"square\": %" PRIu64 "}", answer.build, answer.square);
    return tenon_answer(reply, json);
}

/* The rows go through a file, since importing `open_memstream` here would keep every plugin mapped. */
static TenonStatus audit(void *instance, TenonReply *reply) {
    FILE *rows = tmpfile();
    if (!rows) return tenon_fail(reply, TENON_FAILED, "there is no temporary file");
    fputc('[', rows);
    const char *error = subject_audit(instance, rows);
    fputc(']', rows);
    size_t length = (size_t)ftell(rows);
    char *json = calloc(length + 1, 1);
    rewind(rows);
    if (!json || fread(json, 1, length, rows) != length) error = "the rows were not read back";
    fclose(rows);
    TenonStatus status = error ? tenon_fail(reply, TENON_FAILED, error) : tenon_answer(reply, json);
    free(json);
    return status;
}

static TenonStatus answer(void *instance, TenonCall *call, TenonReply *reply, const TenonWaker *waker,
                          const TenonHandle *caller) {
    (void)waker, (void)caller;
    if (tenon_is(call, "square")) return square(instance, call, reply);
    if (tenon_is(call, "audit")) return audit(instance, reply);
    return tenon_fail(reply, TENON_UNKNOWN_METHOD, "`subject` has only `square` and `audit`");
}

static TenonStatus apply(const TenonHandle *context, const TenonCall *call, TenonReply *reply) {
    (void)call;
    void *instance;
    const char *error = subject_start(&instance);
    if (error) return tenon_fail(reply, TENON_FAILED, error);

    TenonObject service = {sizeof service, 0, instance, answer, subject_stop};
    const TenonHandle *object = tenon_host->export_object(context, &service);
    if (!object) return tenon_fail(reply, TENON_DISPOSED, "the library is being unloaded");
    const char *args = "{\"name\": \"subject\", \"object\": {\"$handle\": 0}}";
    TenonStatus status = tenon_register(context, "provide", args, object, reply);
    tenon_host->release(object);
    if (status == TENON_OK && strstr(stamped, " fails"))
        return tenon_fail(reply, TENON_FAILED, "this build is stamped to fail");
    return status;
}

TENON_PLUGIN(apply, "name=subject\nversion=1.0.0\nprovide=subject\n");
