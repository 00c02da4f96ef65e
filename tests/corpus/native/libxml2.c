/* The system's libxml2: parsing and XPath. It keeps the plugin's error handler for each thread that calls. */
#include "subject.h"
#include <inttypes.h>
#include <libxml/parser.h>
#include <libxml/xpath.h>

static void ignore(void *context, const char *message, ...) { (void)context, (void)message; }

const char *subject_start(void **instance) {
    *instance = NULL;
    xmlInitParser();
    return NULL;
}

const char *subject_square(void *instance, uint64_t n, Answer *answer) {
    (void)instance;
    xmlSetGenericErrorFunc(NULL, ignore);
    char text[64];
    int length = snprintf(text, sizeof text, "<square side='%" PRIu64 "'/>", n);
    xmlDoc *document = xmlReadMemory(text, length, NULL, NULL, 0);
    if (!document) return "the document was not parsed";
    xmlXPathContext *context = xmlXPathNewContext(document);
    xmlXPathObject *product = xmlXPathEvalExpression(BAD_CAST "/square/@side * /square/@side", context);
    answer->square = (uint64_t)xmlXPathCastToNumber(product);
    xmlXPathFreeObject(product);
    xmlXPathFreeContext(context);
    xmlFreeDoc(document);
    return NULL;
}
