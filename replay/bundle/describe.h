// A bundle in words. The texts hold users' names as they are, so print them through safe_text.h.
#pragma once

#include "replay/bundle/bundle.h"

// As in "1.5 MB".
void describe_size(uint64_t bytes, struct strbuf *out);
// As in "gather, from train.py:30".
void describe_kernel(const struct bundle_launch *launch, struct strbuf *out);
// The last launch, how much of the user's data the bundle holds, and its gaps; without a final newline.
void describe_briefly(const struct bundle *bundle, struct strbuf *out);
void describe_fully(const struct bundle *bundle, struct strbuf *out);
// Its own name, its symbol, or "buffer 3". The caller frees it.
char *buffer_label(const struct bundle *bundle, size_t index);
