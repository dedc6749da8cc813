// An auditor for the dynamic linker (LD_AUDIT) that keeps what NVRTC compiles, since CUPTI does not report
// it. Unlike a preloaded library, it also sees the functions that a program finds with dlsym.
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "replay/inject/image.h"
#include "replay/record/session.h"

#define EXPORTED __attribute__((visibility("default")))

typedef int creator(void **program, const char *source, const char *name, int count,
                    const char *const *headers, const char *const *names);
typedef int compiler(void *program, int count, const char *const *options);
typedef int namer(void *program, const char *expression);
typedef int getter(void *program, char *image);

static uintptr_t real_create, real_add_name, real_compile, real_get_cubin, real_get_ptx;
static const char *dir;

static void draft_path(char *path, const void *program) {
    snprintf(path, PATH_MAX, "%s/nvrtc-%d-%p", dir, (int)getpid(), program);
}

static void add_pair(FILE *file, const char *kind, const char *name, const char *text) {
    fprintf(file, "%s%s%c%s%c", kind, name, 0, text, 0);
}

static int create(void **program, const char *source, const char *name, int count, const char *const *headers,
                  const char *const *names) {
    int result = ((creator *)real_create)(program, source, name, count, headers, names);
    if (result)
        return result;
    char path[PATH_MAX];
    draft_path(path, *program);
    unlink(path); // an earlier program at this address may have a link to it
    FILE *file = fopen(path, "we");
    if (file) {
        add_pair(file, "source", "", source);
        for (int i = 0; i < count; i++)
            add_pair(file, "header:", names[i], headers[i]);
        fclose(file);
    }
    return 0;
}

static void add_words(const void *program, const char *kind, int count, const char *const *words) {
    char path[PATH_MAX];
    draft_path(path, program);
    FILE *file = fopen(path, "ae");
    if (!file)
        return;
    for (int i = 0; i < count; i++)
        add_pair(file, kind, "", words[i]);
    fclose(file);
}

static int add_name(void *program, const char *expression) {
    add_words(program, "name", expression != NULL, &expression);
    return ((namer *)real_add_name)(program, expression);
}

static int compile(void *program, int count, const char *const *options) {
    add_words(program, "option", count, options);
    return ((compiler *)real_compile)(program, count, options);
}

static int get_image(uintptr_t real, void *program, char *image) {
    int result = ((getter *)real)(program, image);
    if (result || !image)
        return result;
    char draft[PATH_MAX], path[PATH_MAX];
    draft_path(draft, program);
    snprintf(path, sizeof path, COMPILATION_PATH, dir, image_key(image));
    (void)!link(draft, path); // failing that, the bundle does without the source
    return 0;
}

static int get_cubin(void *program, char *image) {
    return get_image(real_get_cubin, program, image);
}

static int get_ptx(void *program, char *image) {
    return get_image(real_get_ptx, program, image);
}

EXPORTED unsigned la_version(unsigned version) {
    dir = getenv(SESSION_VARIABLE);
    return dir ? version : 0;
}

EXPORTED unsigned la_objopen(struct link_map *map, Lmid_t lmid, uintptr_t *cookie) {
    (void)lmid, (void)cookie;
    return strstr(map->l_name, "libnvrtc.") ? LA_FLG_BINDTO : LA_FLG_BINDFROM;
}

// Of several copies of NVRTC, only the first is watched.
static uintptr_t stand_in(uintptr_t *real, uintptr_t address, uintptr_t wrapper) {
    *real = *real ? *real : address;
    return *real == address ? wrapper : address;
}

EXPORTED uintptr_t la_symbind64(Elf64_Sym *sym, unsigned ndx, uintptr_t *refcook, uintptr_t *defcook,
                                unsigned *flags, const char *symname) {
    (void)ndx, (void)refcook, (void)defcook, (void)flags;
    if (strcmp(symname, "nvrtcCreateProgram") == 0)
        return stand_in(&real_create, sym->st_value, (uintptr_t)create);
    if (strcmp(symname, "nvrtcAddNameExpression") == 0)
        return stand_in(&real_add_name, sym->st_value, (uintptr_t)add_name);
    if (strcmp(symname, "nvrtcCompileProgram") == 0)
        return stand_in(&real_compile, sym->st_value, (uintptr_t)compile);
    if (strcmp(symname, "nvrtcGetCUBIN") == 0)
        return stand_in(&real_get_cubin, sym->st_value, (uintptr_t)get_cubin);
    if (strcmp(symname, "nvrtcGetPTX") == 0)
        return stand_in(&real_get_ptx, sym->st_value, (uintptr_t)get_ptx);
    return sym->st_value;
}
