#include "replay/inject/python.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <time.h>

#include "common/base/alloc.h"
#include "common/base/embedded.h"
#include "common/base/library.h"
#include "common/base/str.h"
#include "replay/inject/inject.h"

// The thread that holds Python's lock may be waiting for this one.
enum { PATIENCE_SECONDS = 5, PY_FILE_INPUT = 257 };

extern const struct embedded_file inject_files[];

#define PYTHON_FUNCTIONS(F)                                                                                  \
    F(int, Py_IsInitialized, (void))                                                                         \
    F(int, PyGILState_Check, (void))                                                                         \
    F(int, PyGILState_Ensure, (void))                                                                        \
    F(void, PyGILState_Release, (int))                                                                       \
    F(void *, PyDict_New, (void))                                                                            \
    F(void *, PyDict_GetItemString, (void *, const char *))                                                  \
    F(void *, PyRun_StringFlags, (const char *, int, void *, void *, void *))                                \
    F(const char *, PyUnicode_AsUTF8, (void *))                                                              \
    F(void, PyErr_Clear, (void))                                                                             \
    F(void, Py_DecRef, (void *))

static struct {
#define DECLARE(result, name, parameters) result(*name) parameters; // NOLINT(bugprone-macro-parentheses)
    PYTHON_FUNCTIONS(DECLARE)
#undef DECLARE
} python;

static bool has_python(void) {
#define FIND(result, name, parameters) library_find(RTLD_DEFAULT, #name, &python.name) &&
    return PYTHON_FUNCTIONS(FIND) python.Py_IsInitialized();
#undef FIND
}

// Frees the script, and returns a copy of what it leaves in `answer`, or NULL.
static void *run(void *script) {
    inject_own_thread();
    int state = python.PyGILState_Ensure();
    void *names = python.PyDict_New();
    python.Py_DecRef(python.PyRun_StringFlags(script, PY_FILE_INPUT, names, names, NULL));
    python.PyErr_Clear();
    void *answer = python.PyDict_GetItemString(names, "answer");
    const char *text = answer ? python.PyUnicode_AsUTF8(answer) : NULL;
    char *copy = text ? xstrdup(text) : NULL;
    python.PyErr_Clear();
    python.Py_DecRef(names);
    python.PyGILState_Release(state);
    free(script);
    return copy;
}

static char *run_patiently(char *script) {
    static bool gave_up;
    pthread_t thread;
    if (python.PyGILState_Check())
        return run(script);
    if (gave_up || pthread_create(&thread, NULL, run, script)) {
        free(script);
        return NULL;
    }
    void *text = NULL;
    struct timespec deadline = {time(NULL) + PATIENCE_SECONDS, 0};
    gave_up = pthread_timedjoin_np(thread, &text, &deadline);
    if (gave_up)
        pthread_detach(thread);
    return text;
}

struct python_answer python_ask(bool for_tensors) {
    struct python_answer answer = {0};
    if (!has_python())
        return answer;
    char *text = run_patiently(xformat("%s\nanswer = ask(%lu, %s)\n", embedded_find(inject_files, "ask.py"),
                                       (unsigned long)pthread_self(), for_tensors ? "True" : "False"));
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        struct extent extent;
        if (str_starts_with(line, "place ") && !answer.place)
            answer.place = xstrdup(line + strlen("place "));
        else if (sscanf(line, "segment %" SCNu64 " %" SCNu64, &extent.address, &extent.size) == 2)
            vec_push(&answer.segments, extent);
        else if (sscanf(line, "tensor %" SCNu64 " %" SCNu64, &extent.address, &extent.size) == 2)
            vec_push(&answer.tensors, extent);
    }
    free(text);
    return answer;
}

void python_answer_release(struct python_answer *answer) {
    free(answer->place);
    vec_release(&answer->segments);
    vec_release(&answer->tensors);
}
