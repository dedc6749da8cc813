// A signature says which failure to keep.
#pragma once

#include "autodd/testers/local/message.h"
#include "autodd/testers/local/observation.h"
#include "common/base/regex.h"

enum signature_kind {
    SIGNATURE_INFERRED, // a tool, a status and a message
    SIGNATURE_TEXT,     // --err-msg
    SIGNATURE_REGEX,    // --err-regex
    SIGNATURE_SCRIPT,   // exit status 0
    SIGNATURE_FAULT,    // nothing but `fault`
    SIGNATURE_HANG,
    SIGNATURE_MEMORY,
    SIGNATURE_DIFFERS, // judged by program.h
};

struct signature {
    enum signature_kind kind;
    const char *pattern; // of TEXT and REGEX
    struct regex *regex; // for either
    double bound;        // seconds or megabytes
    bool of_all_steps;   // the bound is on their sum, as that of `timeout` is
    const char *own_dir; // holds the files under test

    // From the input's run.
    struct step_name step;
    int status;
    char *fault;       // what compute-sanitizer must say besides, in words; judged by kept_fault.h
    char *message;     // normalized; NULL if nothing was said
    bool is_exception; // the message is one of traceback_failures()
    enum message_rank rank;
    enum message_place place;
    bool inlines_headers;  // so that what is in a system header may come to be in the file
    struct strlist errors; // the other errors, normalized: no new one may come before the message
};

// Completes a signature whose kind is set. False if the observation shows no such failure.
bool signature_learn(struct signature *signature, const struct observation *observation);
// Whether one that was inferred from this run would be of a crash, which is cheaper to ask than to learn it.
bool signature_would_be_crash(const struct observation *observation);
// `replayed`: the status is a step's own, which nvcc does not always pass on unchanged.
bool signature_matches(const struct signature *signature, const struct observation *observation,
                       bool replayed);
// The line of an output that shows the failure; empty if there is none.
struct line signature_quote(const struct signature *signature, const struct strbuf *output);
// One line for people.
void signature_describe(const struct signature *signature, struct strbuf *out);
void signature_release(struct signature *signature);
