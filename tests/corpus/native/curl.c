/* The system's libcurl, over HTTPS with OpenSSL. */
#include "subject.h"
#include <curl/curl.h>
#include <inttypes.h>
#include <stdlib.h>

const char *subject_start(void **instance) {
    *instance = NULL;
    CURLcode code = curl_global_init(CURL_GLOBAL_DEFAULT);
    return code ? curl_easy_strerror(code) : NULL;
}

void subject_stop(void *instance) {
    (void)instance;
    curl_global_cleanup();
}

static size_t take_digits(char *digits, size_t size, size_t count, void *data) {
    uint64_t *number = data;
    for (size_t i = 0; i < size * count; i++) *number = *number * 10 + (uint64_t)(digits[i] - '0');
    return size * count;
}

const char *subject_square(void *instance, uint64_t n, Answer *answer) {
    (void)instance;
    char url[80];
    snprintf(url, sizeof url, "https://127.0.0.1:%s/%" PRIu64, getenv("CORPUS_PORT"), n);
    CURL *request = curl_easy_init();
    curl_easy_setopt(request, CURLOPT_URL, url);
    curl_easy_setopt(request, CURLOPT_CAINFO, getenv("SSL_CERT_FILE"));
    curl_easy_setopt(request, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(request, CURLOPT_WRITEFUNCTION, take_digits);
    curl_easy_setopt(request, CURLOPT_WRITEDATA, &answer->square);
    CURLcode code = curl_easy_perform(request);
    curl_easy_cleanup(request);
    return code ? curl_easy_strerror(code) : NULL;
}
