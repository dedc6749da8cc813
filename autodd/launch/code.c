#include "autodd/launch/code.h"

#include "autodd/launch/judge.h"
#include "autodd/launch/machine_code.h"
#include "autodd/launch/ptx_text.h"
#include "autodd/launch/stages.h"
#include "common/base/alloc.h"
#include "common/base/cli.h"
#include "common/base/lines.h"
#include "common/base/process.h"
#include "common/base/regex.h"
#include "common/base/str.h"
#include "common/toolchain/cubin_file.h"
#include "replay/export/source.h"

static char *with_replaced(const char *text, const char *pattern, const char *replacement) {
    struct regex *regex = regex_compile(pattern, NULL);
    struct strbuf out = {0};
    strbuf_add_str(&out, text);
    regex_replace_all(regex, replacement, &out);
    regex_free(regex);
    return strbuf_detach(&out);
}

static char *with_block_pinned(enum code_form form, const char *text, const unsigned *block,
                               const unsigned *grid) {
    static const char *const names[][2] = {
        [CODE_SOURCE] = {"\\bblockIdx", "\\bgridDim"}, [CODE_PTX] = {"%ctaid", "%nctaid"}};
    char *pinned = xstrdup(text);
    for (int axis = 0; axis < 3; axis++)
        for (int which = 0; grid[axis] > 1 && which < 2; which++) {
            char *pattern = xformat("%s\\.%c\\b", names[form][which], "xyz"[axis]), *before = pinned;
            char *value = xformat(form == CODE_SOURCE ? "%uu" : "%u", (which ? grid : block)[axis]);
            pinned = with_replaced(before, pattern, value);
            free(before);
            free(value);
            free(pattern);
        }
    return pinned;
}

static char *text_of(const struct bundle *bundle, enum code_form form) {
    const struct bundle_module *module = bundle->modules.items;
    struct strbuf text = {0};
    if (form == CODE_SOURCE) {
        source_add_flat(module, &text);
    } else {
        char *ptx = xmemdup(module->ptx.data, module->ptx.size);
        ptx_add_tidied(ptx, bundle->launches.items[0].kernel, &text);
        free(ptx);
    }
    return strbuf_detach(&text);
}

// Laying the code out may split the line, or join it to others.
static bool is_statement(const struct launch_state *state, const char *text, unsigned number) {
    char *line = code_line_essence(text, number);
    bool is =
        *line && (!state->statement || strstr(line, state->statement) || strstr(state->statement, line));
    free(line);
    return is;
}

static const struct sighting *find_line(const struct launch_state *state, const char *text,
                                        const struct sightings *run) {
    for (size_t i = 0; i < run->all.len; i++)
        if (target_fits(&state->target, run, &run->all.items[i]) &&
            (run->all.items[i].is_assertion || is_statement(state, text, run->all.items[i].line)))
            return &run->all.items[i];
    return NULL;
}

// The code may no longer define them.
static void drop_lost_globals(struct bundle *bundle) {
    struct blob cubin = bundle->modules.items[0].cubin;
    struct cubin_file file;
    if (!cubin_open(&file, cubin.data, cubin.size))
        return;
    Elf64_Shdr table = cubin_section(&file, ".symtab", "");
    for (struct bundle_buffer *b = bundle->buffers.items; b < bundle->buffers.items + bundle->buffers.len;
         b++) {
        const char *name = NULL;
        Elf64_Sym symbol;
        for (size_t i = 0;
             b->symbol && (name = cubin_symbol(&file, table, i, &symbol)) && !str_equal(name, b->symbol);)
            i++;
        b->symbol = name ? b->symbol : NULL;
    }
}

static void set_text(struct launch_state *state, const char *text) {
    struct bundle_module *module = state->bundle.modules.items;
    module->ptx = module->source = (struct blob){0};
    *(state->form == CODE_SOURCE ? &module->source : &module->ptx) =
        bundle_copy_bytes(&state->bundle, text, strlen(text));
}

bool launch_try_code(struct launch_state *state, const char *text, struct blob cubin, bool adopts) {
    struct bundle_module *module = state->bundle.modules.items, before = *module;
    struct sightings run = {0};
    module->cubin = cubin;
    module->ptx = module->source = (struct blob){0};
    launch_observe(state, &run, NULL);
    const struct sighting *found = find_line(state, text, &run);
    for (size_t i = 0; found && i < state->controls.len; i++)
        found = launch_is_clean_without(state, state->controls.items[i]) ? found : NULL;
    *module = before;
    if (found && adopts) {
        module->cubin = bundle_copy_bytes(&state->bundle, cubin.data, cubin.size);
        set_text(state, text);
        drop_lost_globals(&state->bundle);
        state->target.sighting.instruction = found->instruction;
        state->line = found->line;
        state->statement = state->statement ? state->statement : code_line_essence(text, found->line);
    }
    vec_release(&run.all);
    return found;
}

bool launch_adopt_text(struct launch_state *state, const char *text) {
    struct strbuf cubin = {0};
    bool adopted = code_compile(&state->bundle, state->form, text, &cubin, &state->suspect_uses, NULL) &&
                   launch_try_code(state, text, (struct blob){.data = cubin.data, .size = cubin.len}, true);
    strbuf_release(&cubin);
    return adopted;
}

static bool adopt_pinned_text(struct launch_state *state, const char *text, const unsigned *grid) {
    char *pinned = with_block_pinned(state->form, text, state->target.sighting.block, grid);
    bool adopted = launch_adopt_text(state, pinned);
    free(pinned);
    return adopted;
}

static bool adopt_pinned_cubin(struct launch_state *state) {
    struct blob *cubin = &state->bundle.modules.items[0].cubin, before = *cubin;
    *cubin = bundle_copy_bytes(&state->bundle, before.data, before.size);
    bool adopted =
        machine_code_pin_block((char *)cubin->data, cubin->size, state->bundle.launches.items[0].kernel,
                               state->target.sighting.block) &&
        launch_keeps_fault(state);
    *cubin = adopted ? *cubin : before;
    return adopted;
}

// Launches the faulting block alone. `text` is NULL for a cubin.
static bool adopt_alone(struct launch_state *state, const char *text) {
    struct bundle_launch *launch = state->bundle.launches.items, before = *launch;
    if ((uint64_t)launch->grid[0] * launch->grid[1] * launch->grid[2] == 1)
        return false;
    launch->grid[0] = launch->grid[1] = launch->grid[2] = 1;
    state->block_is_pinned = text ? adopt_pinned_text(state, text, before.grid) : adopt_pinned_cubin(state);
    if (state->block_is_pinned)
        memset(state->target.sighting.block, 0, sizeof state->target.sighting.block);
    else
        *launch = before;
    return state->block_is_pinned;
}

// ptxas drops a load whose value is not used, unless it is volatile. All that follows the fault can then go.
static void try_volatile(struct launch_state *state) {
    char *marked = launch_marked_code(state, FREEZE_MARK), *statement = state->statement;
    char *edited = with_replaced(marked, "\\bld\\.global(\\.(nc|c[agsv]|lu|L1::\\w+))*(?=.*" FREEZE_MARK ")",
                                 "ld.volatile.global");
    char *text = with_replaced(edited, FREEZE_MARK, "");
    state->statement = code_line_essence(text, state->line);
    if (!str_equal(marked, edited) && launch_adopt_text(state, text)) {
        free(statement);
    } else {
        free(state->statement);
        state->statement = statement;
    }
    free(text);
    free(edited);
    free(marked);
}

static bool take_form(struct launch_state *state, struct error *error) {
    char *text = text_of(&state->bundle, state->form);
    bool taken = (state->form != CODE_SOURCE || launch_build(state, error)) &&
                 (adopt_alone(state, text) || launch_adopt_text(state, text) ||
                  error_set(error, "compiled anew, it does not show the same fault on a line of its own"));
    if (taken && state->form == CODE_PTX)
        try_volatile(state);
    free(text);
    return taken;
}

void launch_take_code(struct launch_state *state) {
    struct error error;
    state->stage = "the faulting line";
    for (state->form = 0; state->form < CODE_CUBIN; state->form++) {
        if (!code_in_form(state->bundle.modules.items, state->form).size)
            continue;
        if (take_form(state, &error))
            return;
        if (!process_interrupted())
            cli_warning("the kernel's %s is not used: %s", state->form == CODE_SOURCE ? "source" : "PTX",
                        error.message);
    }
    adopt_alone(state, NULL);
}

char *launch_marked_code(const struct launch_state *state, const char *mark) {
    struct blob code = code_in_form(state->bundle.modules.items, state->form);
    unsigned number = state->line;
    struct strbuf out = {0};
    for (struct line rest = {code.data, code.size}, line; line_next(&rest, &line);) {
        bool continues = line.len && line.text[line.len - 1] == '\\';
        strbuf_addf(&out, "%.*s%s\n", (int)line.len, line.text, --number || continues ? "" : mark);
    }
    return strbuf_detach(&out);
}

void launch_mark_fault(struct launch_state *state) {
    if (state->form == CODE_CUBIN)
        return;
    char *marked = launch_marked_code(state, " // faults here"),
         *text = with_replaced(marked, "[ \\t]*" FREEZE_MARK "\\b", "");
    set_text(state, text);
    free(text);
    free(marked);
}
