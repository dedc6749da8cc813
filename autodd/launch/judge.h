// The test of a kernel's edited code. The reducer runs it as a command: autodd JUDGE_FLAG FOLDER.
#pragma once

#include "replay/export/export.h"

#define JUDGE_FLAG "--judge-launch"
// It compiles the code, and leaves the text, a NUL and the cubin in the folder as a question. Whoever has the
// GPU answers by changing the file's extension.
#define JUDGE_QUESTION ".asked"
#define JUDGE_KEPT ".kept"
#define JUDGE_LOST ".lost"
#define JUDGE_BRIEF "brief"
#define JUDGE_BUNDLE "base" BUNDLE_EXTENSION

// What the folder's JUDGE_BRIEF holds. Its JUDGE_BUNDLE has the code as it was before any edit.
struct judge_brief {
    enum code_form form;
    size_t suspect_uses; // in the code as it was
};

// Exits with 0 if the file in the working folder keeps the fault, on the same line.
int judge_launch(const char *dir);

// "kernel.cu" or "kernel.ptx"; NULL for a cubin.
const char *code_file_name(enum code_form form);
// Compiles so that memcheck names lines of the text itself. `suspect_uses` becomes the number of uses of what
// was never set, and of missing returns.
bool code_compile(const struct bundle *bundle, enum code_form form, const char *text, struct strbuf *cubin,
                  size_t *suspect_uses, struct error *error);
// But for blank lines and comments.
size_t code_count_lines(struct blob code);
// The line, from 1, without blanks and comment. The caller frees it.
char *code_line_essence(const char *text, unsigned number);
