#include "autodd/stray_files.h"

#include <xxhash.h>

#include "autodd/model/preamble.h"
#include "autodd/result.h"
#include "common/base/alloc.h"
#include "common/base/cli.h"
#include "common/base/file.h"
#include "common/base/output.h"
#include "common/base/path.h"
#include "common/base/str.h"

// Named by the failure, so that another run replaces only a file for the same one.
static char *path_for(const char *output, const char *failure) {
    const char *extension = path_extension(output);
    return xformat("%.*s.others/%08x%s", (int)(extension - output), output,
                   (unsigned)XXH3_64bits(failure, strlen(failure)), extension);
}

static bool write_stray(const struct reduction *reduction, const struct stray *stray, struct error *error) {
    char *path = path_for(reduction->task->output, stray->failure), *dir = path_dirname(path);
    char *preamble = result_stray_preamble(reduction, stray, path);
    struct candidate *saved = candidate_with_preamble(stray->candidate, preamble);
    bool ok = dir_make_all(dir, error) &&
              output_write(path, saved->files.items[0]->text, saved->files.items[0]->len, error);
    candidate_release(saved);
    free(preamble);
    free(dir);
    free(path);
    return ok;
}

void stray_files_write(struct reduction *reduction) {
    const struct stray *stray;
    struct error error;
    for (size_t i = 0; !task_is_project(reduction->task) && (stray = strays_at(reduction->oracle.strays, i));
         i++) {
        if (!write_stray(reduction, stray, &error)) {
            cli_warning("another failure is not saved: %s", error.message);
            return;
        }
        strlist_add_owned(&reduction->strays, path_for(reduction->task->shown_output, stray->failure));
    }
}
