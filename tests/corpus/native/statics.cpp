// Statics of the three kinds that GCC makes unique in a process, so that the first build's would serve for ever.
#include "subject.h"

inline unsigned in_variable = subject_build();

inline unsigned &in_function() {
    static unsigned build = subject_build();
    return build;
}

template <typename T> struct InTemplate {
    static T build;
};
template <typename T> T InTemplate<T>::build = subject_build();

const char *subject_square(void *, uint64_t n, Answer *answer) {
    if (in_variable != in_function() || in_variable != InTemplate<unsigned>::build) return "the statics disagree";
    *answer = {in_variable, n * n};
    return nullptr;
}
