// Assertions for the Check unit test framework. A failure ends the test, and shows the report.
//
//     kerf_ck_assert_close(&actual, &expected);
//     kerf_ck_assert_close_with(&actual, &expected, &options);
#ifndef KERF_ASSERT_CLOSE_CHECK_H
#define KERF_ASSERT_CLOSE_CHECK_H

#include <check.h>
#include <stdio.h>

#include "assert_close.h"

// Check refuses messages longer than 4 KB, so a longer report is cut short.
#define kerf_ck_assert_close_with(actual, expected, options)                                                 \
    do {                                                                                                     \
        kerf_close_report *kerf_report_;                                                                     \
        char kerf_text_[3584];                                                                               \
        kerf_verdict kerf_verdict_ = kerf_assert_close((actual), (expected), (options), &kerf_report_);      \
        snprintf(kerf_text_, sizeof kerf_text_, "%s", kerf_report_->text);                                   \
        kerf_close_report_free(kerf_report_);                                                                \
        ck_assert_msg(kerf_verdict_ == KERF_CLOSE, "%s against %s: %s", #actual, #expected, kerf_text_);     \
    } while (0)

#define kerf_ck_assert_close(actual, expected) kerf_ck_assert_close_with(actual, expected, NULL)

#endif
