#include "common/toolchain/cuda.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "common/base/regex.h"
#include "common/base/str.h"

#if defined(__aarch64__)
#define TARGET_DIR "targets/sbsa-linux"
#else
#define TARGET_DIR "targets/x86_64-linux"
#endif

#define WHEELS_ROOT "nvidia/cu13"

static const char *pinned_root(void) {
    const char *root = getenv("KERF_CUDA");
    return root && *root ? root : NULL;
}

static void add_dir(struct strlist *dirs, const char *path) {
    char *real = path && dir_exists(path) ? realpath(path, NULL) : NULL;
    if (real && !strlist_contains(dirs, real))
        strlist_add(dirs, real);
    free(real);
}

static void add_root_of_nvcc(struct strlist *roots, const char *name) {
    char *nvcc = process_find_program(name, NULL);
    char *real = nvcc ? realpath(nvcc, NULL) : NULL;
    if (real) {
        char *bin = path_dirname(real), *root = path_dirname(bin);
        add_dir(roots, root);
        free(root);
        free(bin);
    }
    free(real);
    free(nvcc);
}

static void add_dirs_above(struct strlist *dirs, const char *file) {
    char *dir = realpath(file, NULL);
    for (char *slash; dir && (slash = strrchr(dir, '/'));) {
        *slash = '\0';
        strlist_add(dirs, dir);
    }
    free(dir);
}

// Adds each DIR/`below` that holds `mark`, for the folders above this program and this library.
static void add_dirs_near_kerf(struct strlist *dirs, const char *below, const char *mark) {
    static const char in_this_binary = 0;
    struct strlist above = {0};
    add_dirs_above(&above, "/proc/self/exe");
    Dl_info library;
    if (dladdr(&in_this_binary, &library) && library.dli_fname)
        add_dirs_above(&above, library.dli_fname);
    for (size_t i = 0; i < above.len; i++) {
        char *dir = xformat("%s/%s", above.items[i], below), *marked = path_join(dir, mark);
        if (access(marked, F_OK) == 0)
            add_dir(dirs, dir);
        free(marked);
        free(dir);
    }
    strlist_release(&above);
}

static void add_matching_dirs(struct strlist *dirs, const char *pattern) {
    struct strlist found = {0};
    file_glob_newest_first(pattern, &found);
    for (size_t i = 0; i < found.len; i++)
        add_dir(dirs, found.items[i]);
    strlist_release(&found);
}

static int add_packages_of_object(struct dl_phdr_info *object, size_t size, void *packages) {
    (void)size;
    const char *end = strstr(object->dlpi_name, "-packages/");
    char *dir =
        end ? xmemdup(object->dlpi_name, (size_t)(end - object->dlpi_name) + strlen("-packages")) : NULL;
    if (dir && !strlist_contains(packages, dir))
        strlist_add(packages, dir);
    free(dir);
    return 0;
}

// Adds what matches `below` in the folders of Python's packages.
static void add_python_dirs(struct strlist *dirs, const char *below) {
    static const char *const environments[] = {"VIRTUAL_ENV", "CONDA_PREFIX"};
    struct strlist packages = {0};
    dl_iterate_phdr(add_packages_of_object, &packages);
    add_dirs_near_kerf(&packages, ".", "nvidia");
    for (size_t i = 0; i < COUNT_OF(environments); i++)
        if (getenv(environments[i]))
            strlist_add_owned(&packages, path_join(getenv(environments[i]), "lib/python3*/site-packages"));
    if (getenv("HOME"))
        strlist_add_owned(&packages, path_join(getenv("HOME"), ".local/lib/python3*/site-packages"));
    strlist_add(&packages, "/usr/local/lib/python3*/*-packages");
    for (size_t i = 0; i < packages.len; i++) {
        char *pattern = path_join(packages.items[i], below);
        add_matching_dirs(dirs, pattern);
        free(pattern);
    }
    strlist_release(&packages);
}

static struct strlist list_roots(void) {
    struct strlist roots = {0};
    if (pinned_root()) {
        add_dir(&roots, pinned_root());
        return roots;
    }
    add_root_of_nvcc(&roots, "nvcc");
    add_dir(&roots, getenv("CUDA_HOME"));
    add_dir(&roots, getenv("CUDA_PATH"));
    add_dirs_near_kerf(&roots, ".deps/cuda", ".");
    // PyTorch alone brings headers without a compiler, which must not hide a whole toolkit.
    add_dirs_near_kerf(&roots, WHEELS_ROOT, "bin/nvcc");
    add_dir(&roots, getenv("CONDA_PREFIX"));
    add_dir(&roots, "/usr/local/cuda");
    add_dir(&roots, "/opt/cuda");
    add_matching_dirs(&roots, "/usr/local/cuda-*");
    add_dir(&roots, "/usr/lib/cuda");
    add_python_dirs(&roots, WHEELS_ROOT "/bin/..");
    return roots;
}

static bool report_missing(const char *name, struct error *error) {
    if (pinned_root())
        return error_set(error, "cannot find %s in %s, which KERF_CUDA names", name, pinned_root());
    return error_set(
        error, "cannot find %s: install the CUDA Toolkit or Kerf's extra `cuda`, or set CUDA_HOME", name);
}

// The first ROOT/SUBDIR that holds `name`.
static char *find_dir_holding(const char *const *subdirs, size_t count, const char *name,
                              struct error *error) {
    struct strlist roots = list_roots();
    char *found = NULL;
    for (size_t i = 0; i < roots.len * count && !found; i++) {
        char *dir = path_join(roots.items[i / count], subdirs[i % count]), *path = path_join(dir, name);
        if (file_exists(path))
            found = dir;
        else
            free(dir);
        free(path);
    }
    strlist_release(&roots);
    if (!found)
        report_missing(name, error);
    return found;
}

char *cuda_find_tool(const char *name, struct error *error) {
    static const char *const subdirs[] = {"bin", "nvvm/bin", "compute-sanitizer"};
    char *tool = pinned_root() ? NULL : process_find_program(name, NULL);
    if (tool)
        return tool;
    char *dir = find_dir_holding(subdirs, COUNT_OF(subdirs), name, error);
    tool = dir ? path_join(dir, name) : NULL;
    free(dir);
    return tool;
}

static const char *const include_subdirs[] = {TARGET_DIR "/include", "include"};

char *cuda_find_include_dir(struct error *error) {
    return find_dir_holding(include_subdirs, COUNT_OF(include_subdirs), "cuda_runtime.h", error);
}

static void take_root(struct cuda_toolkit *toolkit, const char *root) {
    for (size_t i = 0; !toolkit->root && i < COUNT_OF(include_subdirs); i++) {
        char *dir = path_join(root, include_subdirs[i]), *header = path_join(dir, "cuda_runtime.h");
        if (file_exists(header))
            *toolkit = (struct cuda_toolkit){.root = xstrdup(root), .include_dir = xstrdup(dir)};
        free(header);
        free(dir);
    }
}

static void read_header_version(struct cuda_toolkit *toolkit) {
    char *path = path_join(toolkit->include_dir, "cuda_runtime_api.h");
    struct strbuf text = {0};
    file_read(path, &text, NULL);
    const char *definition = strstr(strbuf_text(&text), "#define CUDART_VERSION");
    int version = definition ? (int)strtol(definition + strlen("#define CUDART_VERSION"), NULL, 10) : 0;
    toolkit->version[0] = version / 1000;
    toolkit->version[1] = version % 1000 / 10;
    strbuf_release(&text);
    free(path);
}

bool cuda_toolkit_find(struct cuda_toolkit *toolkit, const char *nvcc, const char *root,
                       struct error *error) {
    *toolkit = (struct cuda_toolkit){0};
    struct strlist roots = {0}, usual = list_roots();
    add_dir(&roots, root);
    if (nvcc)
        add_root_of_nvcc(&roots, nvcc);
    strlist_add_all(&roots, &usual);
    for (size_t i = 0; i < roots.len; i++)
        take_root(toolkit, roots.items[i]);
    strlist_release(&roots);
    strlist_release(&usual);
    if (!toolkit->root)
        return report_missing("cuda_runtime.h", error);
    char *own_nvcc = path_join(toolkit->root, "bin/nvcc");
    char *version = cuda_tool_version(nvcc ? nvcc : own_nvcc, NULL), *at = version;
    for (size_t i = 0; version && i < COUNT_OF(toolkit->version); i++)
        toolkit->version[i] = (int)strtol(at + (i > 0), &at, 10);
    if (!version)
        read_header_version(toolkit);
    free(version);
    free(own_nvcc);
    return true;
}

void cuda_toolkit_release(struct cuda_toolkit *toolkit) {
    free(toolkit->root);
    free(toolkit->include_dir);
}

void cuda_library_dirs(struct strlist *dirs) {
    static const char *const subdirs[] = {TARGET_DIR "/lib", "lib64", "lib", "extras/CUPTI/lib64"};
    struct strlist roots = list_roots();
    for (size_t i = 0; i < roots.len; i++) {
        for (size_t j = 0; j < COUNT_OF(subdirs); j++) {
            char *dir = path_join(roots.items[i], subdirs[j]);
            add_dir(dirs, dir);
            free(dir);
        }
    }
    strlist_release(&roots);
}

void cuda_python_library_dirs(struct strlist *dirs) {
    if (!pinned_root())
        add_python_dirs(dirs, "nvidia/cu*/lib");
}

int cuda_driver_version(const char **path) {
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    void *symbol = library ? dlsym(library, "cuDriverGetVersion") : NULL;
    int version;
    Dl_info place;
    if (!symbol || ((int (*)(int *))symbol)(&version) != 0 || !dladdr(symbol, &place))
        return 0;
    if (path)
        *path = place.dli_fname;
    return version;
}

char *cuda_tool_version(const char *program, struct error *error) {
    char *argv[] = {(char *)program, "--version", NULL};
    struct process_spec spec = {.argv = argv, .merge_output = true, .timeout = 60, .output_limit = 1 << 16};
    struct process_result result;
    char *version = NULL;
    if (process_run(&spec, &result, error)) {
        struct regex *pattern = regex_compile("[ V](\\d+\\.\\d+\\.\\d+)", NULL);
        struct regex_span groups[2];
        if (regex_search(pattern, strbuf_text(&result.out), result.out.len, groups, COUNT_OF(groups)))
            version = xmemdup(groups[1].start, groups[1].len);
        else
            error_set(error, "%s --version names no version", program);
        regex_free(pattern);
    }
    process_result_release(&result);
    return version;
}
