// Uses both installed libraries, as a stranger's program would.
#include <kerf/assert_close.h>
#include <kerf/attention.h>
#include <stdio.h>

int main(void) {
    float ones[] = {1, 1}, other[] = {1, 2};
    int64_t shape[] = {2};
    DLTensor actual = {ones, {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, shape, NULL, 0}, expected = actual;
    expected.data = other;
    kerf_close_options options = KERF_CLOSE_DEFAULTS;
    kerf_close_report *report;
    kerf_assert_close(&actual, &expected, &options, &report);
    puts(report->summary);
    kerf_close_report_free(report);

    kerf_attn_problem problem = KERF_ATTN_PROBLEM_INIT;
    kerf_attn_plan *plan;
    if (kerf_attn_plan_create(&problem, &plan))
        printf("refused: %s\n", kerf_last_error());
    return 0;
}
