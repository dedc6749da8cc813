// All that the search knows of a language. A new one is a folder in autodd/languages with one of these, and a
// row in autodd/languages/table.c. A member that is not marked as required may be zero.
#pragma once

#include <stdatomic.h>

#include "autodd/model/edit.h"
#include "common/base/lines.h"

// How a tester begins its words for a race, by which a language knows one.
#define RACE_WORDS "Race between a write and"

// The same for a whole reduction, and outlives its readers.
struct language_setup {
    struct strlist command; // every word of the user's command, with "{}" for the file
    bool runs;              // candidates are run, so edits should keep them well defined
    bool without_libclang;
    bool sound; // candidates that gain a flaw are refused; see language.visit_flaws
    bool
        keeps_message; // the user has named it, as for a warning or a spill, which unset values may cause too
};

// `flaw` is NULL for a sound place, and otherwise a phrase such as "an endless loop".
typedef void flaw_visitor(void *context, uint32_t offset, const char *flaw);

// Lets a study run a variant of its files through the user's command, once, for what that leaves behind.
struct trial {
    void (*run)(void *context, struct candidate *files);
    void *context;
    const char *shared_dir;          // see tester.shared_dir
    const atomic_bool *is_cancelled; // the study's result is no longer wanted
};

// Slow analysis, by a compiler's library say, that runs beside the tests. Passes must work without it.
struct language_study {
    const char *tool; // for the note when it fails
    bool first;       // only spare workers test edits before the first study is over
    bool (*is_wanted)(void *reader, struct candidate *files);
    // On any thread. NULL if it failed.
    void *(*make)(const struct language_setup *setup, const struct candidate *files,
                  const struct trial *trial, double timeout, struct error *error);
    // Takes over a study of the reader's files, or of their ancestors.
    void (*take)(void *reader, void *study);
    void (*free)(void *study);
};

struct language {
    const char *name;          // required: for --language, and a Markdown fence
    const char *title;         // required: for people
    const char *extensions;    // each with a space after it: ".ll .llir "
    const char *comment;       // starts one that ends with its line
    const char *usual_command; // when the user gives none, or only flags: "python {}"
    bool is_read_by_clang;     // which then judges whether a text is valid

    // A PCRE whose first group is a name that a file declares for others to use.
    const char *declaration;

    // Required: the size that is reported and minimised. On any thread.
    size_t (*count_tokens)(const char *text, size_t len);
    // Whether these bytes need a space between them when an edit makes them meet. By default, as in C++.
    bool (*would_fuse)(char left, char right);
    // The includes or imports, which make a test slow. A candidate that sheds some is preferred.
    struct imports (*imports)(const char *text, size_t len);
    // An input that does not parse is reduced as plain text, and the user is told `why`.
    bool (*parses)(const struct language_setup *setup, const char *text, size_t len, struct error *why);

    // Visits each place where an edit could leave a flaw that no compiler reports. On any thread.
    void (*visit_flaws)(const char *text, size_t len, flaw_visitor *visit, void *context);

    const struct pass *passes; // required
    size_t pass_count;

    // A reader holds the parse of its latest `files`, and whatever it has learnt; one thread uses it at a
    // time. `files` is a candidate of ONE file, and each file of a project has a reader of its own, unless
    // the language `joins_files`: then one reader gets all the files that are in the language. The pointer
    // `files` changes only when their text may have, and a reader that keeps it retains it.
    bool joins_files;
    void *(*open)(const struct language_setup *setup); // required, like the next two
    void (*close)(void *reader);
    // Parses `files` unless it has, and appends the edits of one of `passes`. None may touch frozen code.
    void (*propose)(void *reader, struct candidate *files, const struct pass *pass, struct edit_list *out);

    // Gives the output of a test that showed the failure, whose names and lines are clues to what must stay.
    // Called for the input, and after edits of STAGE_OPEN.
    void (*note_failure)(void *reader, struct candidate *files, struct line output);
    // An edit that was tested alone lost the failure. Returns whether proposing again would give new edits.
    bool (*note_rejection)(void *reader, uint64_t key, struct line output);
    // The name that a line of a failed test's output says is missing, or NULL. The caller frees it. The edits
    // of a batch that removed that name take the blame.
    char *(*missing_name)(struct line line);
    const struct language_study *study;

    // The last phase. Each returns a new candidate, which is tested like any other.
    // Gives short names to what the files declare, but not to those in frozen code or in the text `keep`.
    struct candidate *(*rename)(void *reader, struct candidate *files, const char *keep);
    // Lays the files out tidily and drops comments, but for frozen code. The cost in bytes may rise.
    struct candidate *(*format)(void *reader, struct candidate *files);
};
