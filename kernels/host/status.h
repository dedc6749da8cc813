#pragma once

#include "common/base/error.h"

// What kerf_last_error() reads. Only a failing call may write it.
struct error *thread_error(void);
