#include "autodd/languages/cuda/finish.h"
#include "tests/autodd/languages/cuda/helpers.h"

static const char *const layouts[][2] = {
    {"#include <a>\ntemplate<class T>struct A:B<T>{public:T*p;A():p(0){}int "
     "f(int&a,char*)const{if(a<1)return-a*2;else{p->x++;}}};// gone",
     "#include <a>\n\ntemplate <class T> struct A : B<T> {\npublic:\n  T *p;\n  A() : p(0) {}\n  int f(int "
     "&a, char *) const {\n    if (a < 1) return -a * 2;"
     " else {\n      p->x++;\n    }\n  }\n};\n"},
    {"void f(){k<<<1,2>>>(A<B<int> >{1,2},a>>1,- -b,L\"s\",(int*)&c);}",
     "void f() {\n  k<<<1, 2>>>(A<B<int>>{1, 2}, a >> 1, - -b, L\"s\", (int *)&c);\n}\n"},
    {"int a ;\n  int   b ; // autodd: freeze\nint c ;", "int a;\n  int   b ; // autodd: freeze\nint c;\n"},
};

START_TEST(formats) {
    struct candidate *candidate = candidate_of(&cuda_language, layouts[_i][0]),
                     *tidy = candidate_format(candidate);
    ck_assert_str_eq(main_text(tidy), layouts[_i][1]);
    candidate_release(tidy);
    candidate_release(candidate);
}
END_TEST

START_TEST(renames_only_what_the_file_owns) {
    struct candidate *candidate = candidate_of(
        &cuda_language, "template <class Item> struct Box { Item size; }; int cited;\n"
                        "__global__ void run(Box<int> box, int a) { helper(box.size, threadIdx.x, cited); }\n"
                        "int checker; // autodd: freeze\nint main() { return checker; }");
    struct candidate *renamed = candidate_rename(candidate, "error in cited");
    ck_assert_str_eq(main_text(renamed),
                     "template <class T> struct A { T b; }; int cited;\n"
                     "__global__ void k(A<int> c, int a) { helper(c.b, threadIdx.x, cited); }\n"
                     "int checker; // autodd: freeze\nint main() { return checker; }");
    candidate_release(renamed);
    candidate_release(candidate);
}
END_TEST

START_TEST(leaves_out_the_implicit_headers) {
    static const char text[] =
        "# 0 \"a.cu\"\n# 0 \"<command-line>\"\n# 1 \"cuda_runtime.h\" 1\nint implicit;\n# 1 \"deep.h\" 1 "
        "3\nint deep;\n"
        "# 2 \"cuda_runtime.h\" 2\nint more;\n# 0 \"<command-line>\" 2\n# 1 \"a.cu\"\n# 1 \"lib.h\" 1 3\n"
        "#pragma GCC visibility push(default)\nint library;\n\n# 2 \"a.cu\" 2\n__attribute__((global)) void "
        "k();";
    struct candidate *candidate = candidate_of(&cuda_language, "");
    struct candidate *result = candidate_from_preprocessed(candidate, (const char *[]){text});
    ck_assert_str_eq(main_text(result), "int library;\n__global__ void k();\n");
    candidate_release(result);
    candidate_release(candidate);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, formats, 0, COUNT_OF(layouts));
    tcase_add_test(tests, renames_only_what_the_file_owns);
    tcase_add_test(tests, leaves_out_the_implicit_headers);
}
