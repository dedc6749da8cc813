#include "autodd/testers/local/layout.h"

#include "common/base/alloc.h"
#include "common/base/path.h"
#include "common/base/str.h"

// nvcc passes paths through a shell, and splits some options at commas.
#define AWKWARD_CHARS "\"$`\\,\n"

// Only compilers get tame names: other commands may spell out the real one.
char *sandbox_layout_spell(const struct sandbox_layout *layout, const char *path) {
    char *copy = xstrdup(path);
    for (char *at = copy; layout->style == SANDBOX_LINKS && (at = strpbrk(at, AWKWARD_CHARS));)
        *at = '_';
    return copy;
}

char *sandbox_layout_way_to(const struct sandbox_layout *layout, size_t file) {
    char *relative = path_relative(layout->inputs.items[file], layout->work_dir),
         *way = sandbox_layout_spell(layout, relative);
    free(relative);
    return way;
}

static void add_folder(struct sandbox_layout *layout, const char *dir) {
    if (!strlist_contains(&layout->folders, dir))
        strlist_add(&layout->folders, dir);
}

bool sandbox_layout_init(struct sandbox_layout *layout, enum sandbox_style style, const struct scope *scope,
                         struct error *error) {
    *layout = (struct sandbox_layout){.style = style, .scope = scope, .work_dir = realpath(".", NULL)};
    if (!layout->work_dir)
        return error_set_errno(error, "cannot find the working folder");
    add_folder(layout, layout->work_dir);
    for (size_t i = 0; i < scope->files.len; i++) {
        const char *path = scope->files.items[i];
        bool moved = style == SANDBOX_EMPTY && !path_is_inside(path, layout->work_dir);
        strlist_add_owned(&layout->inputs,
                          moved ? path_join(layout->work_dir, path_basename(path)) : xstrdup(path));
        char *dir = path_dirname(vec_last(&layout->inputs));
        add_folder(layout, dir);
        free(dir);
    }
    for (size_t i = 0; i < scope->trees.len; i++) {
        add_folder(layout, scope->trees.items[i].build.real);
        add_folder(layout, scope->trees.items[i].source.real);
    }
    if (scope->result)
        strlist_add(&layout->hidden, scope->result);
    layout->input = layout->inputs.items[0];
    layout->file = sandbox_layout_way_to(layout, 0);
    return true;
}

void sandbox_layout_release(struct sandbox_layout *layout) {
    free(layout->work_dir);
    free(layout->file);
    strlist_release(&layout->inputs);
    strlist_release(&layout->folders);
    strlist_release(&layout->outputs);
    strlist_release(&layout->hidden);
    strlist_release(&layout->needed);
}

bool sandbox_layout_leads_through(const struct sandbox_layout *layout, const char *path) {
    for (size_t i = 0; i < layout->folders.len; i++)
        if (path_is_within(layout->folders.items[i], path))
            return true;
    return false;
}

void scope_release(struct scope *scope) {
    strlist_release(&scope->files);
    build_trees_release(&scope->trees);
    free(scope->top);
    free(scope->result);
}
