#include "autodd/languages/python/analysis/parser.h"
#include "autodd/languages/python/python.h"
#include "common/base/file.h"
#include "tests/autodd/languages/offers.h"

static const struct offer offers[] = {
    {"layout", "#!/bin/python\r\nif a: b; c  # why\r\nf(\r\n\t1,\r\n\t(2,),\r\n)\r\n",
     "if a:\n    b\n    c\nf(1, (2,))\n"},
    {"layout", "# coding: latin-1\n# x\nif a:\n  s = '''\n  #\n'''\n",
     "# coding: latin-1\nif a:\n    s = '''\n  #\n'''\n"},
    {"unreachable", "'doc'\nimport a, b\ndef f():\n    return a.g(f)\nt = {}\nt['k'] = f\nb.run()\n",
     "import b\nb.run()\n"},
    {"unreachable",
     "class C:\n    def __init__(self):\n        self.a = 1\n    def m(self):\n        pass\nC()\n",
     "class C:\n    def __init__(self):\n        pass\nC()\n"},
    {"spreads", "def f(a, b):\n    pass\nf(*(1, [2, 3],))\n", "def f(a, b):\n    pass\nf(1, [2, 3])\n"},
    {"spreads", "def f(a, b):\n    pass\nf(**{'a': 1, 'b': {'c': 2}})\n",
     "def f(a, b):\n    pass\nf(a=1, b={'c': 2})\n"},
    {"imports", "from a import b, c\nc()\n", "from a import c\nc()\n"},
    {"bodies", "x = 1\ndef f():\n    g(x)\n    h()\nf()\n", "def f():\n    pass\nf()\n"},
    {"statements", "a = 1\nb = a + 1\nf(b)\ng()\n", "g()\n"},
    {"statements", "a = 1\na = f(a)\ng(a)\n", "a = 1\ng(a)\n"},
    {"statements", "if a:\n    f()\nelse:\n    g()\n", "if a:\n    f()\n"},
    {"statements", "x = 1\nprint(f'{x}')\nf(x)\n", "x = 1\nprint(f'{x}')\n"},
    {"lone-statements", "a = f()\ng(a)\n", "a = f()\n"},
    {"unwrap", "with a:\n    b('''\n    x''')\n    if c:\n        d\n", "b('''\n    x''')\nif c:\n    d\n"},
    {"unwrap", "if a:\n    b\nelif c:\n    d\n", "if c:\n    d\n"},
    {"unwrap", "for i, j in grid(1, 2):\n    f(i, j)\n", "i = j = 0\nf(i, j)\n"},
    {"unwrap", "try:\n    a\nexcept E:\n    b\n", "a\n"},
    {"sink", "a = zeros()\nfor i in r:\n    a = f(i)\ng(a)\n", "for i in r:\n    a = f(i)\n    g(a)\n"},
    {"assignments", "a, b = f(), 2\n", "a = f()\nb = 2\n"},
    {"assignments", "def f():\n    return g()\n", "def f():\n    g()\n"},
    {"inline-values", "n = a + 1\nf(n * 2)\n", "f((a + 1) * 2)\n"},
    {"inline-values", "a = f()\na = g(a)\nh(a)\n", "a = g(f())\nh(a)\n"},
    {"inline-values",
     "@dataclass\nclass C:\n    rows: int = 64\n    n: int = 2\nc = C(rows=8)\nf(c, c.rows)\n",
     "@dataclass\nclass C:\n    n: int = 2\nc = C()\nf(c, 8)\n"},
    {"inline-imports", "import a\nfrom a.b import c\nc(a)\n", "import a\na.b.c(a)\n"},
    {"inline-functions", "def f(x, y=2):\n    return x - y\ng(f(a - b) * 3)\n", "g((a - b - 2) * 3)\n"},
    {"inline-functions",
     "def f(x):\n    t = g(x)\n    if t:\n        h()\n    return t\nif t:\n    t = f(1)\n",
     "if t:\n    t_ = g(1)\n    if t_:\n        h()\n    t = t_\n"},
    {"inline-functions", "class C:\n    def m(self, a):\n        g(self, a)\no.m(1)\n",
     "class C:\n    pass\ng(o, 1)\n"},
    {"parameters", "def f(a, b=3):\n    g(a, b)\nf(1)\n", "def f(a):\n    g(a, 3)\nf(1)\n"},
    {"parameters", "def f(a, b):\n    g(b)\nf(1, b=2)\nf(x, 3)\n", "def f(b):\n    g(b)\nf(b=2)\nf(3)\n"},
    {"parameters",
     "@jit\ndef k(p, N: const):\n    g(p, N)\nbuild(k, {'p': '*i8', 'N': 'constexpr'}, {'N': 64})\n",
     "@jit\ndef k(p):\n    g(p, 64)\nbuild(k, {'p': '*i8'}, {})\n"},
    {"parameters", "@tune(key=['n'])\ndef k(p, n):\n    g(p)\nk[grid](x, 5)\n",
     "@tune(key=[])\ndef k(p):\n    g(p)\nk[grid](x)\n"},
    {"parameters", "@jit\ndef k(p, q):\n    g(p, q)\nbuild(k, dict(p='*i8', q='*i8'))\n",
     "@jit\ndef k(p):\n    g(p, p)\nbuild(k, dict(p='*i8'))\n"},
    {"parameters", "@parametrize('n', [1, 2])\ndef test(n):\n    g()\n", "def test():\n    g()\n"},
    {"expressions", "f((a + b).to(t) * c)\n", "f((a + b) * c)\n"},
    {"expressions", "f((a))\n", "f(a)\n"},
    {"expressions", "f(2 * 64)\n", "f(128)\n"},
    {"expressions", "f(x for x in y)\n", "f(1)\n"},
    {"long-shots", "h(f(g(x)))\n", "h(x)\n"},
    {"long-shots", "h(f(g(p + i, k=1)))\n", "h(g(p, k=1))\n"},
    {"lists", "f(a, *b, k=1)\n", "f(a, k=1)\n"},
    {"lists", "f(a, axis=1)\n", "f(a, 1)\n"},
    {"lists", "f((a, b))\n", "f((b,))\n"},
    {"lists", "f({1: 2, 3: (4)})\n", "f({1: 2})\n"},
    {"lists", "@a\n@b(1)\ndef f(x: int = (1)) -> int:\n    pass\n",
     "@a\ndef f(x: int = (1)) -> int:\n    pass\n"},
    {"lists", "def f(x: int = (1)):\n    pass\n", "def f(x: int):\n    pass\n"},
    {"merges", "a = new(1)\nb = new(2)\nf(a, b)\n", "a = new(1)\nf(a, a)\n"},
    {"variables", "a = r(0, 8)\nf(a, r(0, 8))\n", "a = r(0, 8)\nf(a, a)\n"},
    {"shared-values", "f(g(1, 2, 3, 4), g(1, 2, 3, 4))\n", "a = g(1, 2, 3, 4)\nf(a, a)\n"},
};

START_TEST(offers_the_rewrite) {
    check_offer(&python_language, &offers[_i], str_equal);
}
END_TEST

START_TEST(counts_tokens_as_python_does) {
    static const struct {
        const char *text;
        size_t count;
    } rows[] = {
        {"a //= 1.5e-3  # b c\n", 3},
        {"rb'\\'' '''\n'\n''' ...", 3},
        {"f\"{d[\"k\"]:{w}} {{\" + x", 3},
        {"f'{x:#x}' if\\\r\n é else 0x1e+2", 7},
        {"'open\nx", 2},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        ck_assert_msg(python_language.count_tokens(rows[i].text, strlen(rows[i].text)) == rows[i].count, "%s",
                      rows[i].text);
}
END_TEST

START_TEST(leaves_frozen_code_alone) {
    static const char *const frozen[] = {
        "    check(a,\n          b + 1)  # autodd: freeze\n",
        "# autodd: freeze\ndef whole( x ):\n  return x + 1\n",
        "# autodd: freeze-start\nc = 1 + 2\nd = [c, 2]\n# autodd: end-freeze\n",
        "with __freeze__:\n    g(1 + 2)\n",
        "__freeze__(3 + 4)",
    };
    char *text = xformat("a = b = 1\nif a:\n    f()\n%s%s%s%sh(%s, 5)\n", frozen[0], frozen[1], frozen[2],
                         frozen[3], frozen[4]);
    struct strlist results = {0};
    list_offers(&python_language, NULL, text, &results);
    ck_assert_uint_gt(results.len, 3);
    for (size_t i = 0; i < results.len; i++)
        for (size_t j = 0; j < COUNT_OF(frozen); j++)
            ck_assert_msg(strstr(results.items[i], frozen[j]), "%s", results.items[i]);
    strlist_release(&results);
    free(text);
}
END_TEST

START_TEST(a_removal_goes_whole_or_keeps_its_path) {
    static const char text[] = "import shutil\ndef clean(folder, really):\n    if really:\n        "
                               "shutil.rmtree(folder + '/cache')\n"
                               "base = home()\nbase += '/project'\nclean(base, 1 > 2)\nwork(1 + 2)\n";
    struct strlist results = {0};
    size_t kept = 0;
    list_offers(&python_language, NULL, text, &results);
    for (size_t i = 0; i < results.len; i++) {
        const char *result = results.items[i];
        if (strstr(result, "rmtree") && ++kept)
            ck_assert_msg(strstr(result, "if really:") || strstr(result, "if 1 > 2:"), "%s", result);
        if (strstr(result, "rmtree"))
            ck_assert_msg(strstr(result, "+ '/cache')") && strstr(result, "base += '/project'") &&
                              strstr(result, "1 > 2"),
                          "%s", result);
    }
    ck_assert(kept > 0 && kept < results.len);
    strlist_release(&results);
}
END_TEST

START_TEST(a_removal_keeps_what_changes_its_path_in_place) {
    static const char text[] =
        "import shutil\nparts = [home(), 'x']\nparts.append('cache')\nparts[1] = 'project'\n"
        "del parts[3:]\nshutil.rmtree('/'.join(parts))\nwork(1 + 2)\n";
    struct strlist results = {0};
    size_t kept = 0;
    list_offers(&python_language, NULL, text, &results);
    for (size_t i = 0; i < results.len; i++) {
        const char *result = results.items[i];
        if (strstr(result, "rmtree") && ++kept)
            ck_assert_msg(strstr(result, ".append('cache')") && strstr(result, "[1] = 'project'") &&
                              strstr(result, "[3:]"),
                          "%s", result);
    }
    ck_assert(kept > 0 && kept < results.len);
    strlist_release(&results);
}
END_TEST

START_TEST(renames_with_keywords_and_signatures) {
    struct candidate *before = candidate_with(
        &python_language, "import lib\ndef kernel(size, named):\n    return lib.size(size, size=named)\n"
                          "lib.go(kernel(size=1), {'size': f'{kernel}'})\n");
    void *reader = python_language.open(&(struct language_setup){0});
    struct candidate *after = python_language.rename(reader, before, "Error: named");
    ck_assert_str_eq(
        after->files.items[0]->text,
        "import lib\ndef a(b, named):\n    return lib.size(b, size=named)\nlib.go(a(b=1), {'b': f'{a}'})\n");
    python_language.close(reader);
    candidate_release(after);
    candidate_release(before);
}
END_TEST

START_TEST(names_in_any_script_stay_apart) {
    struct candidate *before = candidate_with(&python_language, "assert(größe)and(é)\n");
    const struct replacement cuts[] = {
        {.start = 6, .end = 7}, {.start = 14, .end = 15}, {.start = 18, .end = 19}, {.start = 21, .end = 22}};
    const struct edit *edit = &(struct edit){.replacements = cuts, .count = COUNT_OF(cuts)};
    struct candidate *after = candidate_apply(before, &edit, 1, NULL);
    ck_assert_str_eq(after->files.items[0]->text, "assert größe and é\n");
    candidate_release(after);
    candidate_release(before);
}
END_TEST

// An edit may change what a program means, but one that does not parse is a wasted test.
START_TEST(nearly_every_edit_parses) {
    struct strbuf text = {0};
    struct strlist results = {0};
    ck_assert(file_read(KERF_SOURCE_DIR "/tests/autodd/languages/python/syntax.txt", &text, NULL));
    list_offers(&python_language, NULL, text.data, &results);
    struct py_parser parser;
    py_parser_init(&parser, &(struct strlist){0});
    size_t broken = 0;
    for (size_t i = 0; i < results.len; i++)
        broken += !py_parser_accepts(&parser, results.items[i], strlen(results.items[i]), NULL);
    ck_assert_uint_gt(results.len, 300);
    ck_assert_uint_le(broken * 50, results.len);
    py_parser_release(&parser);
    strlist_release(&results);
    strbuf_release(&text);
}
END_TEST

void add_tests(TCase *tests) {
    if (!python_language.parses(&(struct language_setup){0}, "", 0, NULL))
        skip_all_tests("there is no python3 of version 3.10 or later");
    tcase_add_loop_test(tests, offers_the_rewrite, 0, COUNT_OF(offers));
    tcase_add_test(tests, counts_tokens_as_python_does);
    tcase_add_test(tests, leaves_frozen_code_alone);
    tcase_add_test(tests, a_removal_goes_whole_or_keeps_its_path);
    tcase_add_test(tests, a_removal_keeps_what_changes_its_path_in_place);
    tcase_add_test(tests, renames_with_keywords_and_signatures);
    tcase_add_test(tests, names_in_any_script_stay_apart);
    tcase_add_test(tests, nearly_every_edit_parses);
}
