// A project's result: a folder in which the user's command runs.
#pragma once

#include "autodd/reduction.h"

// Whether the folder holds something, which then is an earlier result.
bool project_result_exists(const char *output);
// Refuses a folder that holds anything else.
bool project_result_may_go_to(const char *output, const char *shown, struct error *error);

// Makes the folder, with what the command needs besides the files under test. No test may be running.
bool project_result_furnish(struct reduction *reduction, struct error *error);
// Writes those files that differ from the saved ones.
bool project_result_write(const struct reduction *reduction, const struct candidate *candidate,
                          const char *note, struct error *error);
// Takes out of the folder what the reduced files do without. No test may be running.
void project_result_trim(struct reduction *reduction);

// Where a real path of the project lies in the result. The caller frees it.
char *project_result_path(const struct reduction *reduction, const char *real);
// The name of one of the files, from the top of the result.
const char *project_result_name(const struct reduction *reduction, size_t file);
// Adds such names for the other files and folders that the command needs, but for build trees.
void project_result_list_others(const struct reduction *reduction, struct strlist *names);
