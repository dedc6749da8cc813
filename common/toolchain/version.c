#include "common/toolchain/version.h"

#include <stdio.h>
#include <stdlib.h>

#include "common/base/alloc.h"
#include "common/base/cli.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/str.h"
#include "common/toolchain/cuda.h"
#include "common/toolchain/libclang.h"
#include "common/toolchain/nvrtc.h"

struct finding {
    char *version, *path;
};

static bool find_tool(const char *name, struct finding *finding, struct error *error) {
    finding->path = cuda_find_tool(name, error);
    finding->version = finding->path ? cuda_tool_version(finding->path, error) : NULL;
    return finding->version != NULL;
}

static bool find_nvrtc(const char *name, struct finding *finding, struct error *error) {
    (void)name;
    const struct nvrtc_library *library =
        nvrtc_choose((struct nvrtc_need){.driver = cuda_driver_version(NULL)}, NULL);
    library = library ? library : nvrtc_open(error);
    if (library)
        *finding = (struct finding){xformat("%d.%d", library->major, library->minor), xstrdup(library->path)};
    return library != NULL;
}

static bool find_libclang(const char *name, struct finding *finding, struct error *error) {
    (void)name;
    struct libclang clang;
    if (!libclang_open(&clang, error))
        return false;
    *finding = (struct finding){xformat("%d", clang.major), xstrdup(clang.path)};
    return true;
}

static bool find_cupti(const char *name, struct finding *finding, struct error *error) {
    (void)name;
    struct strlist dirs = {0}, found = {0};
    cuda_library_dirs(&dirs);
    cuda_python_library_dirs(&dirs);
    for (size_t i = 0; i < dirs.len && !found.len; i++) {
        char *pattern = path_join(dirs.items[i], "libcupti.so.??");
        file_glob_newest_first(pattern, &found);
        free(pattern);
    }
    if (found.len)
        *finding = (struct finding){xstrdup(strrchr(found.items[0], '.') + 1), xstrdup(found.items[0])};
    strlist_release(&found);
    strlist_release(&dirs);
    return finding->path || error_set(error, "no toolkit or Python package holds libcupti.so");
}

static bool find_driver(const char *name, struct finding *finding, struct error *error) {
    (void)name;
    const char *path;
    int version = cuda_driver_version(&path);
    if (!version)
        return error_set(error, "cannot load libcuda.so.1");
    *finding = (struct finding){xformat("%d.%d", version / 1000, version % 1000 / 10), xstrdup(path)};
    return true;
}

static const struct dependency {
    const char *name;
    bool (*find)(const char *name, struct finding *finding, struct error *error);
    const char *needed_for, *remedy;
} dependencies[] = {
    {"nvcc", find_tool, "autodd and irdump", "it comes with the CUDA Toolkit, of version 12.1 or later"},
    {"NVRTC", find_nvrtc, "the attention kernels, and --nvrtc", "it comes with the CUDA Toolkit"},
    {"nvdisasm", find_tool, "irdump's SASS",
     "it comes with the full toolkit; or pip install nvidia-cuda-nvdisasm"},
    {"cuobjdump", find_tool, "irdump's binaries",
     "it comes with the full toolkit; or pip install nvidia-cuda-cuobjdump"},
    {"libclang", find_libclang, "autodd's semantic passes, and some of irdump's template bodies",
     "apt-get install libclang1-19 libclang-common-19-dev"},
    {"CUPTI", find_cupti, "recording launches",
     "it comes with the full toolkit; or pip install nvidia-cuda-cupti"},
    {"driver", find_driver, "running kernels", "install NVIDIA's driver, on a machine with a GPU"},
};

static void print_dependency(const struct dependency *dependency) {
    struct finding finding = {0};
    struct error error;
    if (dependency->find(dependency->name, &finding, &error))
        printf("  %-10s%-10s%s\n", dependency->name, finding.version, finding.path);
    else
        printf("  %-10s%-10s%s\n%22sneeded for %s: %s\n", dependency->name, "missing", error.message, "",
               dependency->needed_for, dependency->remedy);
    free(finding.version);
    free(finding.path);
}

void version_print(bool verbose) {
    printf("%s (Kerf) %s\n", cli_program(), KERF_VERSION);
    for (size_t i = 0; verbose && i < COUNT_OF(dependencies); i++)
        print_dependency(&dependencies[i]);
}
