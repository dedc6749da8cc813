// The results of a suite, for people and for programs.
#pragma once

#include <jansson.h>

#include "kernels/cli/suite/cost.h"
#include "kernels/cli/suite/shape.h"
#include "kernels/cli/suite/suite.h"

struct cost job_cost(const struct suite *suite, const struct job *job);

// Kerf's own job for the same case, if a timed suite has one that passed.
const struct job *job_beside(const struct suite *suite, const struct job *job);

// For suite.report. A kernel's first failures are shown in full, and later ones briefly.
void report_checked_job(const struct suite *suite, const struct job *job);
void report_timed_job(const struct suite *suite, const struct job *job);
// Adds the command that runs just this case, or this job.
void add_check_command(const struct suite *suite, const char *text, const char *tuning, struct strbuf *out);
void add_rerun_command(const struct suite *suite, const struct job *job, struct strbuf *out);

void print_indented(const char *text);

// Why jobs have no kernel: each reason once.
void report_obstacles(const struct suite *suite, FILE *stream);
void report_totals(const struct suite *suite);
// For each table and tuning, the geometric mean of the times and rates.
void report_means(const struct suite *suite);

json_t *report_as_json(const struct suite *suite);
bool report_write_junit(const struct suite *suite, const char *path, struct error *error);
