/* Preloaded, it makes the call of fdatasync whose number is in FAILING_SYNC fail, as on a dying disk. */

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

int fdatasync(int file) {
    static _Atomic int calls;
    if (++calls != atoi(getenv("FAILING_SYNC"))) {
        return fsync(file);
    }
    errno = EIO;
    return -1;
}
