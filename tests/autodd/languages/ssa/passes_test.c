#include "autodd/languages/ssa/module.h"
#include "autodd/languages/ssa/ssa.h"
#include "common/base/file.h"
#include "tests/autodd/languages/offers.h"

#define DIAMOND(branch, left, phi)                                                                           \
    "define i32 @f(i1 %c) {\nentry:\n" branch "\n" left "join:\n %p = phi i32 " phi "\n ret i32 %p\n}"
#define LOOP(results, carried, types, body, use)                                                             \
    "func.func @f(%n: index, %x: f32, %y: i32) {\n" results                                                  \
    " = scf.for %i = %n to %n step %n iter_args(" carried ") -> (" types ") {\n" body "\n}\nt.use " use      \
    "\nreturn\n}"
#define GENERIC(type, body)                                                                                  \
    "\"func.func\"() <{function_type = " type ", sym_name = \"f\"}> ({\n" body "\n}) : () -> ()"

static const struct offer llvm_offers[] = {
    {"ir-names",
     "define i32 @f(i32, i8) {\n br label %3\n; <label>:3:\n %4 = phi i32 [ %0, %2 ]\n ret i32 %4\n}",
     "define i32 @f(i32 %_2, i8) {\n_4:\n br label %_5\n_5:\n %_6 = phi i32 [ %_2, %_4 ]\n ret i32 %_6\n}"},
    {"ir-debug-info",
     "define void @f(i32 %a) !dbg !1 {\n #dbg_value(i32 %a, !2, !DIExpression(), !3)\n ret void, !dbg !3, !x "
     "!4\n}\n"
     "!llvm.dbg.cu = !{!0}\n!0 = distinct !DICompileUnit()\n!1 = !{!0, !2}\n!2 = !{!1}\n!3 = !{!1}\n!4 = !{}",
     "define void @f(i32 %a) { ret void, !x !4 } !4 = !{}"},
    {"ir-unused",
     "define void @f() {\ne:\n ret void\na:\n br label %b\nb:\n call void @g() #0\n br label %a\n}\n"
     "declare void @g()\nattributes #0 = { cold }",
     "define void @f() { e: ret void }"},
    {"ir-definitions", "@g = global i8 0\ndefine void @f() {\n store i8 1, ptr @g\n ret void\n}",
     "define void @f() { store i8 1, ptr null ret void }"},
    {"ir-definitions",
     "define internal i8 @g(i8 %a) #0 {\n ret i8 %a\n}\ndefine void @f() {\n %r = call i8 @g(i8 1)\n ret "
     "void\n}",
     "declare i8 @g(i8 %a) define void @f() { %r = call i8 @g(i8 1) ret void }"},
    {"ir-branches",
     DIAMOND("br i1 %c, label %left, label %join", "left:\n br label %join\n", "[ 1, %entry ], [ 2, %left ]"),
     DIAMOND("br label %join", "", "[ 1, %entry ]")},
    {"ir-branches",
     DIAMOND("switch i1 %c, label %join [\n i1 0, label %join\n]", "", "[ 1, %entry ], [ 1, %entry ]"),
     DIAMOND("switch i1 %c, label %join [ ]", "", "[ 1, %entry ]")},
    {"ir-branches",
     "define void @f() {\n invoke void @g()\n to label %a unwind label %b\na:\n ret void\n"
     "b:\n %l = landingpad i8\n cleanup\n resume i8 %l\n}",
     "define void @f() { call void @g() br label %a a: ret void }"},
    {"ir-block-runs",
     "define void @f() {\n br label %b\na:\n br label %e\nb:\n br label %c\nc:\n br label %d\nd:\n br label "
     "%a\n"
     "e:\n %p = phi i8 [ 1, %a ]\n br label %x\nx:\n ret void\n}",
     "define void @f() { br label %e e: br label %x x: ret void }"},
    {"ir-blocks",
     "define void @f() {\n br label %b\na:\n %p = phi i8 [ 0, %b ], [ 1, %a ]\n br label %a\nb:\n fence "
     "seq_cst\n br label %a\n}",
     "define void @f() { b: fence seq_cst br label %a a: %p = phi i8 [ 0, %b ], [ 1, %a ] br label %a }"},
    {"ir-operations",
     "define <2 x i8> @f(ptr %p) {\n %q = getelementptr i8, ptr %p, i64 1\n %v = load <2 x i8>, ptr %q\n ret "
     "<2 x i8> %v\n}",
     "define <2 x i8> @f(<2 x i8> %v, ptr %p) { ret <2 x i8> %v }"},
    {"ir-operations", "define i8 @f(i8 %a, i8 %b) {\n %s = add i8 %a, %b\n ret i8 %s\n}",
     "define i8 @f(i8 %a, i8 %b) { ret i8 %b }"},
    {"ir-parameters", "define void @k(i8* %p, i32 %n) {\n ret void\n}\n!0 = !{void (i8*, i32)* @k}",
     "define void @k(i32 %n) { ret void } !0 = !{void (i32)* @k}"},
    {"ir-results",
     "define noundef i8 @g() {\n ret i8 1\n}\ndefine i8 @f() {\n %r = tail call i8 @g()\n ret i8 %r\n}",
     "define void @g() { ret void } define i8 @f() { call void @g() ret i8 0 }"},
    {"ir-results",
     "define void @f(i8 %a) {\n br label %b\nb:\n %c = icmp eq i8 %a, 0\n br i1 %c, label %b, label %x\nx:\n "
     "ret void\n}",
     "define i1 @f(i8 %a) { br label %b b: %c = icmp eq i8 %a, 0 ret i1 %c }"},
    {"ir-attribute-kinds",
     "define dso_local void @f(ptr new_in_llvm_99(x) align 4 %p) {\n store volatile i8 0, ptr %p, align 1\n "
     "ret void\n}",
     "define void @f(ptr %p) { store i8 0, ptr %p ret void }"},
    {"ir-attributes", "!0 = !DIFile(filename: \"a\", checksumkind: CSK_MD5, checksum: \"0\")",
     "!0 = !DIFile(filename: \"a\")"},
    {"ir-operands",
     "define void @f() {\n %r = call i8 asm \"x $2;\", \"=r,l,h,~{memory}\"(i64 1, i16 2)\n ret void\n}",
     "define void @f() { %r = call i8 asm \"\", \"=r,h,~{memory}\"(i16 2) ret void }"},
    {"ir-operands", "@p = global ptr getelementptr inbounds (i8, ptr @p, i64 4)", "@p = global ptr @p"},
    {"ir-operands", "define void @f() {\n call void asm \"a;\\0A\\09b;\", \"\"()\n ret void\n}",
     "define void @f() { call void asm \"\\09b;\", \"\"() ret void }"},
    {"ir-aliases", "%T = type { i8 }\n@g = external global %T", "@g = external global { i8 }"},
};

static const struct offer mlir_offers[] = {
    {"ir-names", "%r:2 = t.two : i8, i8\nt.use %r#1 : i8", "%_1_0, %_1_1 = t.two : i8, i8 t.use %_1_1 : i8"},
    {"ir-debug-info", "#l = loc(\"a\":1:1)\nt.op ({\n^b(%a: i8 loc(#l)):\n t.end loc(#l)\n}) loc(unknown)",
     "t.op ({ ^b(%a: i8): t.end })"},
    {"ir-operations",
     "tt.func @f(%p: tensor<4x!tt.ptr<f32>, #l>) {\n %v = tt.load %p : tensor<4x!tt.ptr<f32>, #l>\n t.use "
     "%v\n tt.return\n}",
     "tt.func @f(%v: tensor<4xf32, #l>, %p: tensor<4x!tt.ptr<f32>, #l>) { t.use %v tt.return }"},
    {"ir-operations",
     GENERIC("() -> ()", "%v = \"t.make\"() {a = 1, b = 2} : () -> i8\n\"t.use\"(%v) : (i8) -> ()"),
     GENERIC("(i8) -> ()", "^entry(%v: i8): \"t.use\"(%v) : (i8) -> ()")},
    {"ir-stand-ins",
     "func.func @f(%a: vector<4xf32>) {\n %c = arith.cmpf olt, %a, %a fastmath<fast> : vector<4xf32>\n t.use "
     "%c\n return\n}",
     "func.func @f(%a: vector<4xf32>) { %c = arith.constant dense<0> : vector<4xi1> t.use %c return }"},
    {"ir-regions", LOOP("%r", "%a = %x", "f32", "%s = t.add %a, %i : f32\nscf.yield %s : f32", "%r"),
     "func.func @f(%n: index, %x: f32, %y: i32) { %s = t.add %x, %n : f32 t.use %s return }"},
    {"ir-regions", "scf.if %c {\n t.a\n} else {\n t.b\n}", "scf.if %c { t.a }"},
    {"ir-carried-values",
     LOOP("%r, %s", "%a = %x, %b = %y", "f32, i32", "t.see %a\nscf.yield %a, %b : f32, i32", "%r, %s"),
     LOOP("%s", "%b = %y", "i32", "t.see %x scf.yield %b : i32", "%x, %s")},
    {"ir-branches",
     "func.func @f(%c: i1) {\n cf.cond_br %c, ^a(%c : i1), ^b\n^a(%x: i1):\n return\n^b:\n return\n}",
     "func.func @f(%c: i1) { cf.br ^a(%c : i1) ^a(%x: i1): return }"},
    {"ir-parameters", "func.func @f(%c: i1) {\n cf.br ^a(%c : i1)\n^a(%x: i1):\n t.use %x\n return\n}",
     "func.func @f(%c: i1) { cf.br ^a ^a: t.use %c return }"},
    {"ir-parameters", "func.func @f(%a: i1, %b: i8) {\n call @f(%a, %b) : (i1, i8) -> ()\n return\n}",
     "func.func @f(%b: i8) { call @f(%b) : (i8) -> () return }"},
    {"ir-results",
     "func.func @f(%p: i8) {\n %v = t.a %p : i8 -> f32\n t.store %p, %v {a = 1 : i32} : i8\n return\n}",
     "func.func @f(%p: i8) -> f32 { %v = t.a %p : i8 -> f32 return %v : f32 }"},
    {"ir-operands",
     "%p, %m = t.in : i8, i1\n\"t.load\"(%p, %m) <{operandSegmentSizes = array<i32: 1, 1, 0>}> : (i8, i1) -> "
     "()",
     "%p, %m = t.in : i8, i1 \"t.load\"(%p) <{operandSegmentSizes = array<i32: 1, 0, 0>}> : (i8) -> ()"},
    {"ir-attributes", "t.op {t.flag} : i8", "t.op : i8"},
    {"ir-aliases", "#a = #t.l<1>\n#b = #t.l<2>\nt.op : tensor<4xi8, #a>, tensor<4xi8, #b>",
     "#a = #t.l<1> t.op : tensor<4xi8, #a>, tensor<4xi8, #a>"},
};

static bool has_same_tokens(enum ir_syntax syntax, const char *left, const char *right) {
    struct ir_tokens a = ir_tokens_read(syntax, left), b = ir_tokens_read(syntax, right);
    bool same = a.end == b.end;
    for (uint32_t t = 1; same && t < a.end; t++)
        same = ir_len(&a, t, t + 1) == ir_len(&b, t, t + 1) &&
               !memcmp(ir_text(&a, t), ir_text(&b, t), (size_t)ir_len(&a, t, t + 1));
    ir_tokens_release(&a);
    ir_tokens_release(&b);
    return same;
}

static bool is_same_llvm(const char *left, const char *right) {
    return has_same_tokens(IR_LLVM, left, right);
}

static bool is_same_mlir(const char *left, const char *right) {
    return has_same_tokens(IR_MLIR, left, right);
}

START_TEST(offers_the_llvm_rewrite) {
    check_offer(&llvm_language, &llvm_offers[_i], is_same_llvm);
}
END_TEST

START_TEST(offers_the_mlir_rewrite) {
    check_offer(&mlir_language, &mlir_offers[_i], is_same_mlir);
}
END_TEST

static const struct sample {
    const struct language *language;
    enum ir_syntax syntax;
    const char *path;
} samples[] = {
    {&llvm_language, IR_LLVM, KERF_SOURCE_DIR "/testcases/autodd/llc_addrspace_cast/buggy.ll"},
    {&mlir_language, IR_MLIR, KERF_SOURCE_DIR "/testcases/autodd/ttir_gather_warplocal/buggy.ttir"},
    {&mlir_language, IR_MLIR, KERF_SOURCE_DIR "/tests/autodd/languages/ssa/dialects.mlir"},
};

static void expect_all_defined(enum ir_syntax syntax, const char *text) {
    struct ir_module *m = ir_parse(syntax, text, NULL);
    uint32_t t = 1;
    while (t < m->tokens.end && (m->at[t].name || !strchr("%^@", m->at[t].kind)))
        t++;
    ck_assert_msg(m->tokens.is_balanced && t == m->tokens.end, "undefined: %.200s", ir_text(&m->tokens, t));
    ir_free(m);
}

START_TEST(no_edit_leaves_a_name_undefined) {
    const struct sample *sample = &samples[_i];
    struct strbuf text = {0};
    struct strlist named = {0}, results = {0};
    ck_assert(file_read(sample->path, &text, NULL));
    list_offers(sample->language, "ir-names", text.data, &named);
    ck_assert_uint_eq(named.len, 1);
    list_offers(sample->language, NULL, named.items[0], &results);
    ck_assert_uint_ge(results.len, 200);
    for (size_t i = 0; i < results.len; i++)
        expect_all_defined(sample->syntax, results.items[i]);
    strlist_release(&results);
    strlist_release(&named);
    strbuf_release(&text);
}
END_TEST

START_TEST(tidies_names_and_layout) {
    struct candidate *files = candidate_with(
        &llvm_language,
        "; a comment\n\n\ndefine  void @long_name( i8 %first ) {\n br label %next\n"
        "next:\n     %sum = add i8 %first , 1\n call void @cited()\n ret void\n}\n"
        "define void @cited() {\n call void @declared()\n unreachable\n}\ndeclare void @declared()");
    void *reader = llvm_language.open(&(struct language_setup){0});
    struct candidate *renamed = llvm_language.rename(reader, files, "error in cited");
    struct candidate *tidy = llvm_language.format(reader, renamed);
    ck_assert_str_eq(
        tidy->files.items[0]->text,
        "define void @f(i8 %arg0) {\n  br label %bb0\nbb0:\n  %v0 = add i8 %arg0, 1\n  call void @cited()\n"
        "  ret void\n}\ndefine void @cited() {\n  call void @declared()\n  unreachable\n}\n"
        "declare void @declared()\n");
    llvm_language.close(reader);
    candidate_release(tidy);
    candidate_release(renamed);
    candidate_release(files);
}
END_TEST

static const struct edit *edit_that_writes(const struct edit_list *list, const char *text) {
    for (const struct edit *edit = list->edits.items; edit < list->edits.items + list->edits.len; edit++)
        if (strstr(edit->replacements->text, text))
            return edit;
    return NULL;
}

START_TEST(learns_a_type_from_the_parser) {
    struct candidate *files =
        candidate_with(&mlir_language, "t.func @f(%p: !t.box) {\n %v = t.open %p : !t.box\n t.use %v\n}");
    const char *output =
        "a.mlir:2:8: error: use of value '%v' expects different type than prior uses: 'f16' vs '!t.box'";
    void *reader = mlir_language.open(&(struct language_setup){0});
    struct edit_list before = {0}, after = {0};
    for (size_t i = 0; i < mlir_language.pass_count; i++)
        mlir_language.propose(reader, files, &mlir_language.passes[i], &before);
    const struct edit *wrong = edit_that_writes(&before, "%v: !t.box");
    ck_assert(wrong &&
              mlir_language.note_rejection(reader, wrong->key, (struct line){output, strlen(output)}));
    mlir_language.propose(reader, files, wrong->pass, &after);
    const struct edit *right = edit_that_writes(&after, "%v: f16");
    ck_assert(right && right->key != wrong->key);
    edit_list_release(&before);
    edit_list_release(&after);
    mlir_language.close(reader);
    candidate_release(files);
}
END_TEST

START_TEST(counts_no_comments) {
    const char *text = "call asm \"a; b\" ; it's \"not\" counted\n%x";
    ck_assert_uint_eq(llvm_language.count_tokens(text, strlen(text)), 5);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, offers_the_llvm_rewrite, 0, COUNT_OF(llvm_offers));
    tcase_add_loop_test(tests, offers_the_mlir_rewrite, 0, COUNT_OF(mlir_offers));
    tcase_add_loop_test(tests, no_edit_leaves_a_name_undefined, 0, COUNT_OF(samples));
    tcase_add_test(tests, tidies_names_and_layout);
    tcase_add_test(tests, learns_a_type_from_the_parser);
    tcase_add_test(tests, counts_no_comments);
}
