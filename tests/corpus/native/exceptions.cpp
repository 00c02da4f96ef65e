// Exceptions, both the plugin's own and the standard library's, and iostreams.
#include "subject.h"
#include <iostream>
#include <sstream>
#include <stdexcept>
#include <string>

struct Found : std::runtime_error {
    using std::runtime_error::runtime_error;
};

[[noreturn]] static void find_square(uint64_t n) {
    std::ostringstream text;
    try {
        text << std::stoi("no number");
    } catch (const std::invalid_argument &) {
        text << subject_build() << ' ' << n * n;
    }
    throw Found(text.str());
}

const char *subject_square(void *, uint64_t n, Answer *answer) {
    try {
        find_square(n);
    } catch (const Found &found) {
        std::istringstream text(found.what());
        if (text >> answer->build >> answer->square) return nullptr;
        std::cerr << "not two numbers: " << found.what() << std::endl;
        return "the exception's text was not read";
    }
}
