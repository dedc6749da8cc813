// The choice among libraries, on stand-ins that only say what they are.
#include "common/toolchain/nvrtc.h"

#include <stdlib.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "common/base/str.h"
#include "tests/support/check_main.h"

static const char stand_in[] =
    "int nvrtcVersion(int *major, int *minor) { *major = MAJOR, *minor = MINOR; return 0; }\n"
    "int nvrtcGetNumSupportedArchs(int *count) { *count = 2; return 0; }\n"
    "int nvrtcGetSupportedArchs(int *archs) { archs[0] = 80, archs[1] = ARCH; return 0; }\n"
    "#define F(name) int nvrtc##name(void) { return 5; }\n"
    "F(GetErrorString) F(CreateProgram) F(DestroyProgram) F(CompileProgram) F(GetProgramLogSize)\n"
    "F(GetProgramLog) F(GetCUBINSize) F(GetCUBIN) F(GetPTXSize) F(GetPTX)\n";

// A real NVRTC that is passed over leaves the memory of its C++ runtime behind when it is unloaded.
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)
__attribute__((visibility("default"))) int __lsan_is_turned_off(void);
int __lsan_is_turned_off(void) {
    return 1;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)

static void install(const char *path, int major, int minor, int arch) {
    char *line =
        xformat("mkdir -p $(dirname %s) && cc -shared -fPIC -DMAJOR=%d -DMINOR=%d -DARCH=%d stand_in.c -o %s",
                path, major, minor, arch, path);
    struct process_result result;
    ck_assert(process_run(&(struct process_spec){.argv = (char *[]){"sh", "-c", line, NULL}}, &result, NULL));
    ck_assert_msg(process_succeeded(&result), "%s", strbuf_text(&result.err));
    process_result_release(&result);
    free(line);
}

// No real library knows the architectures 97 to 99, so none of this machine's takes part.
static void install_all(void) {
    ck_assert(chdir(scratch_dir()) == 0 && file_write("stand_in.c", stand_in, strlen(stand_in), NULL));
    install("first/lib64/libnvrtc.so", 11, 8, 99);
    install("second/lib/libnvrtc.so.13", 13, 0, 99);
    install("second/lib/libnvrtc.so.12", 12, 4, 98);
    install("venv/lib/python3.12/site-packages/nvidia/cuda_nvrtc/lib/libnvrtc.so.12", 12, 9, 99);
    install("third/lib/libnvrtc.so.13", 13, 1, 97);
    unsetenv("KERF_CUDA");
    unsetenv("KERF_NVRTC");
    setenv("CUDA_HOME", "first", 1);
    setenv("CUDA_PATH", "second", 1);
    setenv("CONDA_PREFIX", "third", 1);
    setenv("VIRTUAL_ENV", "venv", 1);
}

static const struct {
    struct nvrtc_need need;
    int version;
} choices[] = {{{99, 0}, 1300}, {{99, 13000}, 1300}, {{99, 12020}, 1209}, {{98, 13000}, 1204}};

START_TEST(the_first_that_serves_the_gpu_and_the_driver_is_chosen) {
    struct error error;
    const struct nvrtc_library *library = nvrtc_choose(choices[_i].need, &error);
    ck_assert_msg(library, "%s", error.message);
    ck_assert_int_eq(library->major * 100 + library->minor, choices[_i].version);
}

START_TEST(the_error_says_why_none_serves_and_what_to_install) {
    static const char *const parts[] = {"sm_97 on a driver for CUDA 12.4", "first/lib64 is too old",
                                        "third/lib is too new for the driver", "does not know the GPU",
                                        "pip install nvidia-cuda-nvrtc-cu12"};
    struct error error;
    ck_assert(!nvrtc_choose((struct nvrtc_need){97, 12040}, &error));
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        ck_assert_msg(strstr(error.message, parts[i]), "%s", error.message);
}

START_TEST(a_named_library_is_the_only_one) {
    setenv("KERF_NVRTC", "first/lib64/libnvrtc.so", 1);
    ck_assert(!nvrtc_choose((struct nvrtc_need){.arch = 99}, NULL));
    ck_assert_int_eq(nvrtc_open(NULL)->major, 11);
}

void add_tests(TCase *tests) {
    tcase_add_unchecked_fixture(tests, install_all, NULL);
    tcase_add_loop_test(tests, the_first_that_serves_the_gpu_and_the_driver_is_chosen, 0, COUNT_OF(choices));
    tcase_add_test(tests, the_error_says_why_none_serves_and_what_to_install);
    tcase_add_test(tests, a_named_library_is_the_only_one);
}
