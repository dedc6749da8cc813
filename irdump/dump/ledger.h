// written.tsv: the size and hash of each file that irdump put in a dump. It tells those files from the
// user's, which are never deleted or written over, and a whole file from one that was cut short.
// Lines are only appended, so that threads and runs may share it; the last on a file counts.
// `dir` is the dump's absolute path, and `file` lies below it.
#pragma once

#include "common/base/strlist.h"

#define LEDGER_FILE "written.tsv"

enum file_state { FILE_UNLISTED, FILE_INTACT, FILE_CUT_SHORT, FILE_EDITED };

enum file_state ledger_judge(const char *dir, const char *file, const void *bytes, size_t len);
// The same for what the file holds now. One that is listed but gone is cut short.
enum file_state ledger_judge_file(const char *dir, const char *file);

// Makes the file's folder too.
bool ledger_write(const char *dir, const char *file, const void *bytes, size_t len, struct error *error);
// For a file that a tool is about to write: makes its folder, and moves a file of the user's out of the way.
bool ledger_expect(const char *dir, const char *file, struct error *error);
// For a file that a tool has written.
bool ledger_adopt(const char *dir, const char *file, struct error *error);

void ledger_list(const char *dir, struct strlist *files);
// Deletes the listed files and the folders that this empties. An edited file is kept, under another name.
bool ledger_clear(const char *dir, struct error *error);
