#include <string.h>

#include "common/base/path.h"
#include "replay/bundle/pointers.h"
#include "replay/export/export.h"
#include "tests/support/check_main.h"

static const uint64_t table[] = {0x7000, 0x7010, 7}, arguments[18] = {0x5000};

static struct blob text(const char *string) {
    return (struct blob){.data = string, .size = strlen(string)};
}

static struct bundle sample(void) {
    struct bundle bundle = {.command = "a\nb\\", .capability = 90, .fault = 700, .fault_text = "bad"};
    struct bundle_module module = {.source = text("#include \"a.h\"\n#include \"a.h\"\n#include <other>\n")};
    vec_push(&module.headers, (struct bundle_header){"a.h", text("#pragma once\nint once;\n")});
    vec_push(&module.options, "-DN=1");
    vec_push(&module.options, "-default-device");
    vec_push(&module.options, "--undefine-macro=M");
    vec_push(&module.options, "-I");
    vec_push(&module.options, "headers");
    vec_push(&module.options, "--fmad=false");
    vec_push(&bundle.modules, module);
    struct bundle_buffer buffer = {.address = 0x5000, .size = 64, .fill = 0xff};
    vec_push(&buffer.pieces, (struct bundle_piece){8, {.data = table, .size = sizeof table}});
    vec_push(&bundle.buffers, buffer);
    vec_push(&bundle.buffers, (struct bundle_buffer){.address = 0x7000, .size = 16, .symbol = "_ZN1n1gE"});
    struct bundle_launch launch = {.kernel = "_Z1kILi3EEvPi",
                                   .grid = {5, 1, 1},
                                   .block = {32, 2, 1},
                                   .carveout = 26,
                                   .stack_bytes = 8192,
                                   .cluster = {1, 1, 1},
                                   .arguments = {.data = arguments, .size = sizeof arguments}};
    vec_push(&launch.parameters, (struct bundle_parameter){0, 8});
    vec_push(&launch.parameters, (struct bundle_parameter){16, TENSOR_MAP_BYTES});
    vec_push(&launch.tensor_maps,
             (struct bundle_tensor_map){.offset = 16, .address = 0x5010, .rank = 1, .sizes = {4}});
    vec_push(&bundle.launches, launch);
    return bundle;
}

// The caller frees the path.
static char *save(struct bundle *bundle) {
    char *path = path_join(scratch_dir(), "a.kerf");
    ck_assert(bundle_write(bundle, path, NULL));
    bundle_release(bundle);
    return path;
}

static void expect_refusal(struct bundle *bundle, const char *cause) {
    char *path = save(bundle);
    struct error error;
    ck_assert(!bundle_read(bundle, path, &error));
    ck_assert_msg(strstr(error.message, cause), "%s", error.message);
    bundle_release(bundle);
    free(path);
}

START_TEST(what_is_written_is_read) {
    struct bundle bundle = sample();
    char *path = save(&bundle);
    ck_assert(bundle_is_one(path) && bundle_read(&bundle, path, NULL));
    ck_assert_str_eq(bundle.command, "a\nb\\");
    ck_assert_str_eq(bundle.modules.items[0].headers.items[0].name, "a.h");
    ck_assert_uint_eq(bundle.launches.items[0].block[1], 2);
    ck_assert_uint_eq(bundle.launches.items[0].tensor_maps.items[0].address, 0x5010);
    uint64_t words[5];
    bundle_buffer_read(bundle.buffers.items, 0, words, sizeof words);
    ck_assert(!memcmp(words, (uint64_t[]){UINT64_MAX, 0x7000, 0x7010, 7, UINT64_MAX}, sizeof words));
    bundle_release(&bundle);
    free(path);
}
END_TEST

// Only the padding between blobs is under no checksum.
START_TEST(no_changed_byte_and_no_cut_goes_unnoticed) {
    struct bundle bundle = sample();
    struct strbuf bytes = {0};
    char *path = save(&bundle);
    file_read(path, &bytes, NULL);
    for (size_t i = 0; i < bytes.len; i += i < 64 ? 1 : 13) {
        file_write(path, bytes.data, i, NULL);
        ck_assert(!bundle_read(&bundle, path, NULL));
        bundle_release(&bundle);
        bytes.data[i] ^= 1;
        file_write(path, bytes.data, bytes.len, NULL);
        bytes.data[i] ^= 1;
        ck_assert_msg(!bundle_read(&bundle, path, NULL) || !bytes.data[i], "byte %zu", i);
        bundle_release(&bundle);
    }
    strbuf_release(&bytes);
    free(path);
}
END_TEST

START_TEST(parts_that_do_not_fit_together_are_refused) {
    struct bundle bundle = sample();
    bundle.buffers.items[0].size = 16;
    expect_refusal(&bundle, "buffer 0");
    bundle = sample();
    bundle.buffers.items[1].address = 0x5020;
    expect_refusal(&bundle, "buffer 1");
    bundle = sample();
    bundle.launches.items[0].tensor_maps.items[0].offset = 24;
    expect_refusal(&bundle, "launch 0");
    bundle = sample();
    bundle.launches.items[0].module = 1;
    expect_refusal(&bundle, "launch 0");
}
END_TEST

START_TEST(pointers_move_with_their_extents) {
    extent_vec extents = {(struct extent[]){{0x100, 0x10}, {0x110, 0x10}, {0x200, 0x10}}, 3, 0};
    uint64_t words[] = {0xff, 0x100, 0x10f, 0x110, 0x120, 0x121, 0x210, 0x211, UINT64_C(0x100) << 32};
    uint64_t moved[] = {0xff, 0x1000, 0x100f, 0x2000, 0x2010, 0x121, 0x3010, 0x211, UINT64_C(0x100) << 32};
    pointers_relocate(&extents, (uint64_t[]){0x1000, 0x2000, 0x3000}, words, sizeof words);
    ck_assert(!memcmp(words, moved, sizeof words));
    // When nothing has moved, the bytes are not even read.
    pointers_relocate(&extents, (uint64_t[]){0x100, 0x110, 0x200}, NULL, sizeof words);
}
END_TEST

START_TEST(an_export_spells_the_launch_out) {
    static const char *const parts[] = {
        "// Program:  a?b\n",
        " -lineinfo -DN=1 --undefine-macro=M -I headers --fmad=false a.cu ",
        "\nint once;\n\n\n#include <other>\n",
        "buffer0 = allocate(64, 0xff);",
        "buffer1 = global_variable(::n::g, 16);",
        "put<char *>(buffer0 + 16, {buffer1 + 16});",
        "put<int>(buffer0 + 24, {7, 0});",
        "encode({argument1 + 0, 0, 1, buffer0 + 16, {4},",
        "cudaLimitStackSize, 8192)",
        "prefer_shared_memory((const void *)::k<3>, 25);",
        "launch_with((const void *)::k<3>, dim3(5), dim3(32, 2, 1)",
    };
    struct bundle bundle = sample();
    struct strbuf program = {0};
    char *path = path_join(scratch_dir(), "a.cu");
    uint64_t data_bytes;
    ck_assert(export_program(&bundle, &(struct export_request){.path = path}, &data_bytes, NULL));
    file_read(path, &program, NULL);
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        ck_assert_msg(strstr(program.data, parts[i]), "no %s", parts[i]);
    ck_assert(!data_bytes && !strstr(program.data, "from_file"));
    strbuf_release(&program);
    bundle_release(&bundle);
    free(path);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, what_is_written_is_read);
    tcase_add_test(tests, no_changed_byte_and_no_cut_goes_unnoticed);
    tcase_add_test(tests, parts_that_do_not_fit_together_are_refused);
    tcase_add_test(tests, pointers_move_with_their_extents);
    tcase_add_test(tests, an_export_spells_the_launch_out);
}
