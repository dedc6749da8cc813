#include "autodd/languages/python/analysis/parser.h"

#include <stdlib.h>

#include "common/base/alloc.h"
#include "common/base/embedded.h"
#include "common/base/process.h"
#include "common/toolchain/python.h"

#define PYTHON_NAME(name, python) python " "

extern const struct embedded_file python_scripts[];

void py_parser_init(struct py_parser *parser, const struct strlist *command) {
    struct python_command python;
    python_command_parse(&python, command);
    *parser = (struct py_parser){.interpreter = xstrdup(python.interpreter ? python.interpreter : "python3")};
    python_command_release(&python);
}

void py_parser_release(struct py_parser *parser) {
    process_free(parser->child);
    free(parser->interpreter);
}

static bool start(struct py_parser *parser, struct error *error) {
    const char *argv[] = {parser->interpreter,
                          "-I",
                          "-S",
                          "-c",
                          embedded_find(python_scripts, "parse.py"),
                          PY_KINDS(PYTHON_NAME),
                          PY_ROLES(PYTHON_NAME),
                          NULL};
    parser->child = process_start(&(struct process_spec){.argv = (char *const *)argv, .serves = true}, error);
    return parser->child;
}

static char *ask(struct py_parser *parser, const char *text, size_t len, bool wants_nodes,
                 struct error *error) {
    if (!parser->child && !start(parser, error))
        return NULL;
    struct strbuf request = {0};
    strbuf_addf(&request, "%zu %d\n", len, wants_nodes);
    strbuf_add(&request, text, len);
    bool answered = process_request(parser->child, request.data, request.len) &&
                    process_wait_any(&parser->child, 1, -1) == 0 &&
                    process_result(parser->child)->end == PROCESS_REPLIED;
    strbuf_release(&request);
    if (!answered) {
        process_free(parser->child);
        parser->child = NULL;
        error_set(error, "%s ended without parsing it", parser->interpreter);
        return NULL;
    }
    struct strbuf *reply = &process_result(parser->child)->out;
    if (strbuf_text(reply)[0] != '!')
        return strbuf_detach(reply);
    error_set(error, "%s", reply->data + 1);
    return NULL;
}

char *py_parser_dump(struct py_parser *parser, const char *text, size_t len, struct error *error) {
    return ask(parser, text, len, true, error);
}

bool py_parser_accepts(struct py_parser *parser, const char *text, size_t len, struct error *error) {
    char *reply = ask(parser, text, len, false, error);
    bool accepts = reply;
    free(reply);
    return accepts;
}
