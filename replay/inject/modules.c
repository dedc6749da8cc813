// CUPTI gives each cubin as it is loaded, but no handle. A cubin loaded within cuModuleLoad is that module's.
// One of a library is loaded at first use, so it is the newest without a module that defines the kernel.
#include "replay/inject/modules.h"

#include <pthread.h>
#include <unistd.h>

#include "replay/inject/image.h"

#include "common/base/alloc.h"
#include "common/base/str.h"
#include "common/base/table.h"
#include "common/toolchain/cubin_file.h"
#include "common/toolchain/demangle.h"
#include "common/toolchain/fatbin.h"
#include "replay/inject/inject.h"

// What the program gave the driver to load.
struct origin {
    uint64_t key;            // of a cubin or PTX
    struct mapped_file kept; // PTX or a fat binary that the program may free
    const void *linked;      // a fat binary that is part of the program
};

struct code {
    uint32_t id;
    uint64_t number;
    struct mapped_file cubin;
    cu_module module;
    struct origin origin;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static VEC(struct code) codes;
static _Thread_local uint64_t last_loaded;
static struct table libraries = {.value_size = sizeof(struct origin)};

// In a file without a name, since a program may load gigabytes of code.
static struct mapped_file keep(const void *bytes, size_t size) {
    struct mapped_file kept = {0};
    struct error error;
    char *path = xformat("%s/kept-%llu", session_dir, ++session->serial);
    if (!file_write(path, bytes, size, &error) || !file_map(path, &kept, &error))
        inject_fail(&error);
    unlink(path);
    free(path);
    return kept;
}

void modules_note_loaded(uint32_t id, const char *cubin, size_t size) {
    if (session->task == TASK_SEARCH || !cubin)
        return;
    struct code code = {.id = id, .number = ++session->modules, .cubin = keep(cubin, size)};
    last_loaded = code.number;
    pthread_mutex_lock(&lock);
    vec_push(&codes, code);
    pthread_mutex_unlock(&lock);
}

void modules_note_unloading(uint32_t id) {
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < codes.len; i++)
        if (codes.items[i].id == id && codes.items[i].cubin.data) {
            file_unmap(&codes.items[i].cubin);
            codes.items[i] = (struct code){0};
        }
    pthread_mutex_unlock(&lock);
}

static struct origin origin_of(const char *image) {
    const void *fatbin = fatbin_in_wrapper(image);
    if (fatbin)
        return (struct origin){.linked = fatbin};
    if (fatbin_size(image))
        return (struct origin){.kept = keep(image, fatbin_size(image))};
    struct origin origin = {.key = image_key(image)};
    if (!image_is_cubin(image))
        origin.kept = keep(image, strlen(image) + 1);
    return origin;
}

struct load {
    void **handle;
    const char *image;
};

static void loading(const struct call *call) {
    (void)call;
    last_loaded = 0;
}

static void pair(cu_module module, struct origin origin) {
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < codes.len; i++)
        if (codes.items[i].number == last_loaded) {
            codes.items[i].module = module;
            codes.items[i].origin = origin;
        }
    pthread_mutex_unlock(&lock);
}

static void loaded_image(const struct call *call) {
    const struct load *a = call->arguments;
    if (last_loaded)
        pair(*a->handle, origin_of(a->image));
}

static void loaded_file(const struct call *call) {
    if (last_loaded)
        pair(*((const struct load *)call->arguments)->handle, (struct origin){0});
}

static void loaded_library(const struct call *call) {
    const struct load *a = call->arguments;
    if (session->task != TASK_SEARCH)
        *(struct origin *)table_insert(&libraries, (uintptr_t)*a->handle) = origin_of(a->image);
}

static void unloading_library(const struct call *call) {
    struct origin *origin = table_find(&libraries, *(const uintptr_t *)call->arguments);
    if (origin)
        *origin = (struct origin){0};
}

bool modules_identify(cu_kernel handle, struct kernel *kernel) {
    *kernel = (struct kernel){.function = handle};
    if (!handle)
        return false;
    if (driver.cuFuncGetModule(&kernel->module, handle) &&
        (driver.cuKernelGetFunction((void **)&kernel->function, handle) ||
         driver.cuKernelGetLibrary(&kernel->library, handle) ||
         driver.cuFuncGetModule(&kernel->module, kernel->function)))
        return false;
    return !driver.cuFuncGetName(&kernel->name, kernel->function);
}

static bool defines(const struct code *code, const char *kernel) {
    struct cubin_file file;
    return cubin_open(&file, code->cubin.data, code->cubin.size) &&
           cubin_section(&file, ".text.", kernel).sh_type;
}

// Of several that define the kernel, one that equals what the library was made of wins.
static struct code *pair_with_library(const struct kernel *kernel) {
    const struct origin *origin = table_find(&libraries, (uintptr_t)kernel->library);
    struct code *best = NULL;
    for (size_t i = codes.len; i--;) {
        struct code *code = &codes.items[i];
        if (code->module || !defines(code, kernel->name))
            continue;
        bool is_same = origin && origin->key && origin->key == image_key(code->cubin.data);
        best = !best || is_same ? code : best;
        if (is_same || !origin || !origin->key)
            break;
    }
    if (best) {
        best->module = kernel->module;
        best->origin = origin ? *origin : (struct origin){0};
    }
    return best;
}

static struct code find_code(const struct kernel *kernel) {
    pthread_mutex_lock(&lock);
    const struct code *found = NULL;
    for (size_t i = codes.len; !found && i--;)
        found = codes.items[i].module == kernel->module ? &codes.items[i] : NULL;
    found = found ? found : pair_with_library(kernel);
    struct code code = found ? *found : (struct code){0};
    pthread_mutex_unlock(&lock);
    return code;
}

uint64_t modules_number(const struct kernel *kernel) {
    return find_code(kernel).number;
}

// A template that the program instantiated by a name expression must now be instantiated by its source.
static void add_instantiation(const char *kernel, struct strbuf *source) {
    char *declaration = demangled(kernel, NAME_FULL);
    if (str_starts_with(declaration, "void "))
        strbuf_addf(source, "\ntemplate __global__ %s;\n", declaration);
    free(declaration);
}

static void add_source(uint64_t key, const char *kernel, struct bundle *bundle,
                       struct bundle_module *module) {
    char *path = xformat(COMPILATION_PATH, session_dir, key);
    struct strbuf pairs = {0}, source = {0};
    bool has_names = false;
    file_read(path, &pairs, NULL);
    const char *kind = strbuf_text(&pairs), *end = kind + pairs.len;
    for (const char *text; kind < end && (text = kind + strlen(kind) + 1) < end;
         kind = text + strlen(text) + 1) {
        has_names |= str_equal(kind, "name");
        if (str_equal(kind, "source"))
            strbuf_add_str(&source, text);
        else if (str_equal(kind, "option"))
            vec_push(&module->options, bundle_copy_text(bundle, text));
        else if (str_starts_with(kind, "header:"))
            vec_push(&module->headers,
                     (struct bundle_header){bundle_copy_text(bundle, kind + strlen("header:")),
                                            bundle_copy_bytes(bundle, text, strlen(text))});
    }
    if (has_names)
        add_instantiation(kernel, &source);
    module->source = bundle_copy_bytes(bundle, source.data, source.len);
    strbuf_release(&source);
    strbuf_release(&pairs);
    free(path);
}

static void find_ptx(const struct code *code, const char *kernel, struct strbuf *ptx) {
    struct cubin_file file;
    if (!cubin_open(&file, code->cubin.data, code->cubin.size))
        return;
    const void *image = code->origin.linked ? code->origin.linked : code->origin.kept.data;
    if (image && fatbin_size(image))
        fatbin_add_ptx(image, cubin_capability(&file), kernel, ptx);
    else if (image)
        strbuf_add_str(ptx, image);
    if (!ptx->len)
        cubin_add_ptx(&file, ptx);
}

bool modules_add_code(const struct kernel *kernel, struct bundle *bundle, struct error *error) {
    struct code code = find_code(kernel);
    if (!code.cubin.data)
        return error_set(error, "CUPTI did not report its code");
    struct bundle_module module = {.cubin = {.data = code.cubin.data, .size = code.cubin.size}};
    struct strbuf ptx = {0};
    find_ptx(&code, kernel->name, &ptx);
    module.ptx = bundle_copy_bytes(bundle, ptx.data, ptx.len);
    strbuf_release(&ptx);
    add_source(code.origin.key ? code.origin.key : image_key(code.cubin.data), kernel->name, bundle, &module);
    vec_push(&bundle->modules, module);
    return true;
}

const struct watch module_watches[] = {
    {"cuModuleLoad", .before = loading, .after = loaded_file},
    {"cuModuleLoadData", .before = loading, .after = loaded_image},
    {"cuModuleLoadDataEx", .before = loading, .after = loaded_image},
    {"cuModuleLoadFatBinary", .before = loading, .after = loaded_image},
    {"cuLibraryLoadData", .after = loaded_library},
    {"cuLibraryUnload", .before = unloading_library},
    {0},
};
