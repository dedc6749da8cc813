#include "autodd/languages/cuda/analysis/missing.h"

#include <pthread.h>

#include "common/base/alloc.h"
#include "common/base/regex.h"

enum { MAX_LINE = 8192 };

static struct regex *missing;

// As EDG, clang, gcc and ptxas put it.
static void compile_pattern(void) {
    missing =
        regex_compile("error.*?(?|(?:identifier|has no(?: member| field)?|no (?:member|type|template) "
                      "named|(?:undeclared|unknown) "
                      "(?:identifier|type name)|Unknown symbol|implicit declaration of function|incomplete "
                      "type(?: is not allowed)?|no instance of [a-z ]*) "
                      "(?:[\"']|\\xe2\\x80\\x98)(?:\\w+::)*([%$\\w]+)|: (?:\\w+::)*(\\w+) is not a template|"
                      "(\\w+)(?:'|\\xe2\\x80\\x99) (?:undeclared|used but never defined|was not "
                      "declared|does not name|has not been declared|is not a "
                      "member))",
                      NULL);
}

char *missing_name_in(struct line line) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, compile_pattern);
    struct regex_span groups[2];
    bool found =
        regex_search(missing, line.text, line.len < MAX_LINE ? line.len : MAX_LINE, groups, COUNT_OF(groups));
    return found ? xmemdup(groups[1].start, groups[1].len) : NULL;
}
