// The bug report of --report.
#pragma once

#include "autodd/reduction.h"

// For a reduction that has saved a result.
void report_add(const struct reduction *reduction, struct strbuf *markdown);
