#include "common/base/alloc.h"
#include "common/base/str.h"
#include "common/syntax/ptx_outline.h"
#include "tests/support/check_main.h"

static struct ptx_instruction instruction_of(const char *text) {
    return ptx_instruction_read(text, strlen(text));
}

START_TEST(an_instruction_has_a_guard_modifiers_and_operands) {
    struct ptx_instruction load = instruction_of("@!%p1 ld.shared::cta.v2.f32 {%f1, %f2},\n [%r1+8];");
    ck_assert(ptx_text_is(load.guard, "!%p1") && ptx_is_one_of(&load, "st ld") &&
              !ptx_is_one_of(&load, "ldu"));
    ck_assert(ptx_has_modifier(&load, "shared") && !ptx_has_modifier(&load, "f3"));
    struct ptx_text operand;
    ck_assert(ptx_next_operand(&load.operands, &operand) && ptx_text_is(operand, "{%f1, %f2}"));
    ck_assert(ptx_next_operand(&load.operands, &operand) && ptx_text_is(operand, "[%r1+8]"));
    ck_assert(!ptx_next_operand(&load.operands, &operand));
}

static const struct {
    const char *text;
    enum ptx_flow flow;
    bool may_go_on;
} flows[] = {
    {"bra.uni $L__BB0_2;", PTX_BRANCHES, false},
    {"@%p1 bra $L__BB0_2;", PTX_BRANCHES, true},
    {"call.uni (r), f, (a);", PTX_CALLS, true},
    {"BRA.U !UP0, `(.L_x_1);", PTX_BRANCHES, true},
    {"@P0 CALL.REL.NOINC `(.L_x_1);", PTX_BRANCHES, true},
    {"BSSY B0, `(.L_x_1);", PTX_GOES_ON, true},
    {"EXIT ;", PTX_LEAVES, false},
    {"@!P0 EXIT;", PTX_LEAVES, true},
    {"", PTX_GOES_ON, true},
};

START_TEST(control_flows) {
    struct ptx_instruction instruction = instruction_of(flows[_i].text);
    bool may_go_on;
    ck_assert_int_eq(ptx_flow_of(&instruction, &may_go_on), flows[_i].flow);
    ck_assert_int_eq(may_go_on, flows[_i].may_go_on);
}

static const struct {
    const char *text, *name;
    int bits, count, alignment;
} variables[] = {
    {".shared .align 4 .b8 tile[4][24];", "tile", 8, 96, 4},
    {".extern .shared .align 16 .b8 rest[];", "rest", 8, 0, 16},
    {".reg .f32 \t%f<8>;", "%f", 32, 8, 4},
    {".param .u64 .ptr.global .align 1 k_param_0,", "k_param_0", 64, 1, 8},
    {".reg .pred %p<2>;", NULL, 0, 0, 0},
    {".shared .b8", NULL, 0, 0, 0},
};

START_TEST(variables_have_sizes) {
    struct ptx_variable variable;
    bool found = ptx_variable_read(variables[_i].text, strlen(variables[_i].text), &variable);
    ck_assert_int_eq(found, variables[_i].name != NULL);
    ck_assert(!found ||
              (ptx_text_is(variable.name, variables[_i].name) && variable.bits == variables[_i].bits &&
               variable.count == variables[_i].count && variable.alignment == variables[_i].alignment));
}

START_TEST(kernels_are_found_without_tokens) {
    static const char ptx[] = "// .entry no\n.file 1 \"a.entry b\"\n.visible .entry one(\n){}\n.entry\ttwo$2";
    struct ptx_text text = {ptx, sizeof ptx - 1}, name;
    ck_assert(ptx_next_kernel(&text, &name) && ptx_text_is(name, "one"));
    ck_assert(ptx_next_kernel(&text, &name) && ptx_text_is(name, "two$2"));
    ck_assert(!ptx_next_kernel(&text, &name));
    ck_assert(!ptx_find_kernel(&(struct ptx_text){ptx, sizeof ptx - 1}, "two"));
    static const char head[] = "// .target sm_50\n.target texmode_unified, sm_90a\n";
    ck_assert(ptx_text_is(ptx_target((struct ptx_text){head, sizeof head - 1}), "sm_90a"));
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, an_instruction_has_a_guard_modifiers_and_operands);
    tcase_add_loop_test(tests, control_flows, 0, COUNT_OF(flows));
    tcase_add_loop_test(tests, variables_have_sizes, 0, COUNT_OF(variables));
    tcase_add_test(tests, kernels_are_found_without_tokens);
}
