// Tests get kernel caches of their own: thousands of candidates must not fill the user's, and a kernel that
// was compiled before must not hide a failure.
#pragma once

#include "autodd/testers/local/sandbox.h"

// Adds NAME=VALUE settings for a test in the sandbox.
void kernel_caches_redirect(const struct sandbox *sandbox, struct strlist *env);
