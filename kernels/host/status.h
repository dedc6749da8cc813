#pragma once

#include <kerf/attention.h>

#include "common/base/error.h"

// What kerf_last_error() reads. Only a failing call may write it.
struct error *thread_error(void);
// Returns the status. If it is a failure, the error becomes the thread's.
kerf_status status_report(kerf_status status, const struct error *error);
