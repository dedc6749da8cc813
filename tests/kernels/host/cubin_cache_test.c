#include <glob.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/file.h"
#include "kernels/host/cubin_cache.h"
#include "tests/support/check_main.h"

static char input_text[] = "source", log_text[] = "log", code_bytes[100000] = "code\0with a NUL";
static const struct strbuf inputs = {input_text, sizeof input_text - 1, 0};
static const struct cubin stored = {{code_bytes, sizeof code_bytes, 0}, {log_text, sizeof log_text - 1, 0}};

static void use_folder(const char *name) {
    char *path = xformat("%s/%s", scratch_dir(), name);
    setenv("KERF_CACHE_DIR", path, 1);
    free(path);
}

static bool loads_whole(void) {
    struct cubin cubin = {0};
    bool loaded = cubin_cache_load(&inputs, &cubin);
    if (loaded) {
        ck_assert_uint_eq(cubin.code.len, sizeof code_bytes);
        ck_assert_mem_eq(cubin.code.data, code_bytes, sizeof code_bytes);
        ck_assert_str_eq(cubin.log.data, log_text);
    }
    cubin_release(&cubin);
    return loaded;
}

START_TEST(an_entry_is_found_by_its_inputs_alone) {
    use_folder("new/folder");
    ck_assert(!loads_whole());
    ck_assert(cubin_cache_store(&inputs, &stored, NULL));
    ck_assert(loads_whole());
    struct cubin other = {0};
    ck_assert(!cubin_cache_load(&(struct strbuf){input_text, 5, 0}, &other));
}

START_TEST(a_damaged_entry_is_missing_until_stored_again) {
    use_folder("damaged");
    ck_assert(cubin_cache_store(&inputs, &stored, NULL));
    char *pattern = xformat("%s/damaged/*", scratch_dir());
    glob_t found;
    ck_assert_int_eq(glob(pattern, 0, NULL, &found), 0);
    struct strbuf entry = {0};
    ck_assert(file_read(found.gl_pathv[0], &entry, NULL));

    size_t places[] = {0, 7, 8, 15, 16, 24, entry.len - 1};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        ck_assert(file_write(found.gl_pathv[0], entry.data, places[i], NULL));
        ck_assert(!loads_whole());
        entry.data[places[i]] ^= 1;
        ck_assert(file_write(found.gl_pathv[0], entry.data, entry.len, NULL));
        entry.data[places[i]] ^= 1;
        ck_assert(!loads_whole());
    }
    ck_assert(cubin_cache_store(&inputs, &stored, NULL));
    ck_assert(loads_whole());
    strbuf_release(&entry);
    globfree(&found);
    free(pattern);
}

START_TEST(readers_never_see_half_of_another_process_s_write) {
    enum { WRITERS = 3, ROUNDS = 50 };
    use_folder("shared");
    ck_assert(cubin_cache_store(&inputs, &stored, NULL));
    for (int writer = 0; writer < WRITERS; writer++) {
        if (fork() == 0) {
            int round = 0;
            while (round < ROUNDS && cubin_cache_store(&inputs, &stored, NULL))
                round++;
            _exit(round != ROUNDS);
        }
    }
    for (int running = WRITERS, status; running;) {
        ck_assert(loads_whole());
        if (waitpid(-1, &status, WNOHANG) > 0) {
            ck_assert_int_eq(status, 0);
            running--;
        }
    }
}

START_TEST(a_folder_that_cannot_be_made_is_named) {
    struct error error;
    setenv("KERF_CACHE_DIR", "/dev/null/kerf", 1);
    ck_assert(!cubin_cache_store(&inputs, &stored, &error));
    ck_assert_ptr_nonnull(strstr(error.message, "/dev/null/kerf"));
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, an_entry_is_found_by_its_inputs_alone);
    tcase_add_test(tests, a_damaged_entry_is_missing_until_stored_again);
    tcase_add_test(tests, readers_never_see_half_of_another_process_s_write);
    tcase_add_test(tests, a_folder_that_cannot_be_made_is_named);
}
