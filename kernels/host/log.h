// Host-side logging, as in FlashAttention-4: lines on stderr that start with "[FA]".
#pragma once

#include "common/base/error.h"

enum log_level { LOG_OFF, LOG_HOST, LOG_KERNEL, LOG_MAX };

// On this thread alone.
void log_mute(bool muted);

// Prints one line at level 1 and above.
void log_host(const char *format, ...) PRINTF_LIKE(1, 2);
