// The one way to show a user's text: names, source, a compiler's output. What these add is valid UTF-8 that
// cannot steer a terminal or break XML. A stray byte becomes U+FFFD, and a control character '?'.
// cli_error(), cli_warning(), progress_update() and cli_write_json() do this by themselves.
#pragma once

#include <stdio.h>

#include "common/base/strbuf.h"

// Keeps tabs and newlines; CRLF becomes a newline.
void safe_add_text(struct strbuf *out, const char *text, size_t len);
// For a name that must stay on its line and in its column: masks tabs and newlines too.
void safe_add_name(struct strbuf *out, const char *name);
// Text for HTML and XML, in an element or a quoted attribute.
void safe_add_markup(struct strbuf *out, const char *text, size_t len);
// Replaces only stray bytes, for JSON, which has its own way to write control characters.
void safe_add_utf8(struct strbuf *out, const char *text, size_t len);
// Serialized JSON with the same meaning, in which every control character is an escape.
void safe_add_json(struct strbuf *out, const char *json, size_t len);
// A shell word on one line. Nothing is lost: what would be masked is spelled out in $'...'.
void safe_add_shell_word(struct strbuf *out, const char *word);

// fprintf() through safe_add_text(), so colours must be printed apart.
void safe_printf(FILE *stream, const char *format, ...) PRINTF_LIKE(2, 3);
