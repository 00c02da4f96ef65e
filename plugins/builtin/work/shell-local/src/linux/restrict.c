/* restrict SELF RULESET FILTER [NAME=VALUE]... -- PROGRAM [ARGUMENT]...
 *
 * Gives up every capability, enters a Landlock ruleset and a seccomp filter, sets the variables and runs the program.
 * The first three are open descriptors, of this file and of those two; -1 stands for no ruleset or no filter.
 *
 * It is a program of its own because Landlock forbids mounting, and so has to start after bubblewrap has finished. */
#define _GNU_SOURCE
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* From the kernel's headers, which may be old or missing where this is built. */
enum { RESTRICT_SELF = 446, CAPABILITY_VERSION = 0x20080522, MODE_FILTER = 2, MAX_INSTRUCTIONS = 4096 };

static void expect(int is_done, const char *step) {
    if (!is_done) {
        fprintf(stderr, "sandbox: cannot %s: %s\n", step, strerror(errno));
        exit(126);
    }
}

static void drop_capabilities(void) {
    uint32_t header[2] = {CAPABILITY_VERSION, 0}, none[6] = {0};
    /* Without this, root would get them back with the next program. */
    expect(prctl(PR_SET_NO_NEW_PRIVS, 1UL, 0UL, 0UL, 0UL) == 0, "refuse new privileges");
    expect(syscall(SYS_capset, header, none) == 0, "drop capabilities");
}

static void enter_filter(int file) {
    static uint64_t instructions[MAX_INSTRUCTIONS];
    ssize_t size = read(file, instructions, sizeof instructions);
    expect(size > 0, "read the seccomp filter");
    struct {
        unsigned short count;
        uint64_t *instructions;
    } filter = {size / sizeof *instructions, instructions};
    expect(prctl(PR_SET_SECCOMP, (unsigned long)MODE_FILTER, &filter, 0UL, 0UL) == 0, "enter the seccomp filter");
}

int main(int count, char **words) {
    if (count < 6) return 126;
    int self = atoi(words[1]), ruleset = atoi(words[2]), filter = atoi(words[3]);
    drop_capabilities();
    if (ruleset >= 0) expect(syscall(RESTRICT_SELF, ruleset, 0) == 0, "enter the Landlock ruleset");
    if (filter >= 0) enter_filter(filter);
    close(self);
    close(ruleset);
    close(filter);
    for (words += 4; strcmp(*words, "--") != 0; words++) expect(putenv(*words) == 0, "set a variable");
    execvp(words[1], words + 1);
    fprintf(stderr, "sandbox: cannot start %s: %s\n", words[1], strerror(errno));
    return 127;
}
