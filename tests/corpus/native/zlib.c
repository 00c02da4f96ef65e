/* A round trip through the system's zlib. */
#include "subject.h"
#include <zlib.h>

const char *subject_square(void *instance, uint64_t n, Answer *answer) {
    (void)instance;
    uint64_t square = n * n;
    Bytef packed[64];
    uLongf packed_length = sizeof packed, length = sizeof answer->square;
    int code = compress(packed, &packed_length, (const Bytef *)&square, sizeof square);
    if (code == Z_OK) code = uncompress((Bytef *)&answer->square, &length, packed, packed_length);
    return code == Z_OK ? NULL : zError(code);
}
