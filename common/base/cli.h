// What the programs share: the form of an error, and --json. Nothing here exits. For their options, see
// common/options/table.h.
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "common/base/error.h"

// Bad usage, unreadable input or a missing tool.
enum { CLI_EXIT_ERROR = 2 };

void cli_set_program(const char *name);
const char *cli_program(void);

// These print "PROGRAM: error: MESSAGE" on stderr and return CLI_EXIT_ERROR.
int cli_error(const char *format, ...) PRINTF_LIKE(1, 2);
// Also points to --help.
int cli_usage_error(const char *format, ...) PRINTF_LIKE(1, 2);

void cli_warning(const char *format, ...) PRINTF_LIKE(1, 2);

// Reads the value of an option. `option` is its name for the message, as in "--jobs".
bool cli_parse_int(const char *option, const char *text, int64_t min, int64_t max, int64_t *value,
                   struct error *error);

// Writes indented JSON and a newline with output_write(). The caller keeps `value`.
bool cli_write_json(const char *path, const json_t *value, struct error *error);
// Never NULL, unlike json_string(): bytes that are not UTF-8 become U+FFFD, and NULL becomes null.
json_t *cli_json_string(const char *text);
// Never NULL, unlike json_real(): what JSON has no number for becomes "nan", "inf" or "-inf".
json_t *cli_json_number(double value);

// Returns `status`, or reports the error if what was printed on stdout could not be written.
int cli_finish(int status);
