// A module's source as one text, with the headers that NVRTC was given in memory put in place.
#pragma once

#include "replay/bundle/bundle.h"

void source_add_flat(const struct bundle_module *module, struct strbuf *out);
