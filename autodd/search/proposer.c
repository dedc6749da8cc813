#include "autodd/search/proposer.h"

#include "autodd/search/across.h"
#include "autodd/search/flags.h"
#include "common/base/alloc.h"

// The files that one reader sees.
struct part {
    const struct language *language;
    void *reader;
    VEC(uint32_t) files;
    struct candidate *view; // of those files, kept while they stay the same
};

struct proposer {
    const struct language_setup *setup;
    VEC(struct part) parts;
    VEC(size_t) part_of; // for each file
};

static size_t part_for(struct proposer *proposer, const struct language *language) {
    for (size_t i = 0; i < proposer->parts.len && language->joins_files; i++)
        if (proposer->parts.items[i].language == language)
            return i;
    vec_push(&proposer->parts,
             (struct part){.language = language, .reader = language->open(proposer->setup)});
    return proposer->parts.len - 1;
}

struct proposer *proposer_create(const struct candidate *input, const struct language_setup *setup) {
    struct proposer *proposer = xcalloc(1, sizeof *proposer);
    proposer->setup = setup;
    for (uint32_t file = 0; file < input->files.len; file++) {
        size_t part = part_for(proposer, input->files.items[file]->language);
        vec_push(&proposer->part_of, part);
        vec_push(&proposer->parts.items[part].files, file);
    }
    return proposer;
}

void proposer_free(struct proposer *proposer) {
    for (size_t i = 0; i < proposer->parts.len; i++) {
        struct part *part = &proposer->parts.items[i];
        part->language->close(part->reader);
        candidate_release(part->view);
        vec_release(&part->files);
    }
    vec_release(&proposer->parts);
    vec_release(&proposer->part_of);
    free(proposer);
}

static struct candidate *view_of(struct part *part, const struct candidate *candidate) {
    bool same = part->view;
    for (size_t i = 0; i < part->files.len && same; i++)
        same = part->view->files.items[i] == candidate->files.items[part->files.items[i]];
    if (same)
        return part->view;
    candidate_release(part->view);
    part->view = candidate_create();
    for (size_t i = 0; i < part->files.len; i++)
        candidate_share_file(part->view, candidate->files.items[part->files.items[i]]);
    return part->view;
}

// Two readers may hit on one key. This tells them apart, undoes itself, and leaves the lowest bit alone.
static uint64_t key_in_part(uint64_t key, size_t part) {
    return key ^ (uint64_t)part << 32;
}

static void renumber(struct edit_list *list, size_t first, const struct part *part, size_t index) {
    for (struct edit *edit = list->edits.items + first; edit < list->edits.items + list->edits.len; edit++) {
        struct replacement *changes = arena_alloc(&list->arena, edit->count * sizeof *changes);
        for (uint32_t i = 0; i < edit->count; i++) {
            changes[i] = edit->replacements[i];
            changes[i].file = part->files.items[changes[i].file];
        }
        edit->replacements = changes;
        edit->key = key_in_part(edit->key, index);
    }
}

static bool is_asked_for(const struct pass *pass, enum pass_stage stage, enum pass_role role) {
    return pass->stage == stage && (role == ROLE_ANY || pass->role == role);
}

static void propose_in_parts(struct proposer *proposer, struct candidate *candidate, enum pass_stage stage,
                             enum pass_role role, struct edit_list *out) {
    for (size_t i = 0; i < proposer->parts.len; i++) {
        struct part *part = &proposer->parts.items[i];
        const struct language *language = part->language;
        size_t first = out->edits.len;
        for (const struct pass *pass = language->passes; pass < language->passes + language->pass_count;
             pass++)
            if (is_asked_for(pass, stage, role))
                language->propose(part->reader, view_of(part, candidate), pass, out);
        if (proposer->parts.len > 1 && out->edits.len > first)
            renumber(out, first, part, i);
    }
}

void proposer_propose(struct proposer *proposer, struct candidate *candidate, enum pass_stage stage,
                      enum pass_role role, struct edit_list *out) {
    propose_in_parts(proposer, candidate, stage, role, out);
    if (candidate->files.len > 1 && is_asked_for(&empty_files_pass, stage, role))
        across_propose_empty_files(candidate, out);
    if (proposer->parts.len > 1 && is_asked_for(&shared_names_pass, stage, role)) {
        struct edit_list own = {0};
        propose_in_parts(proposer, candidate, STAGE_COARSE, ROLE_ANY, &own);
        propose_in_parts(proposer, candidate, STAGE_MEDIUM, ROLE_ANY, &own);
        across_propose_shared_names(candidate, &own, out);
        edit_list_release(&own);
    }
    if (is_asked_for(&flags_pass, stage, role))
        flags_propose(&candidate->args, out);
}

static struct line line_of(const struct strbuf *text) {
    return (struct line){strbuf_text(text), text->len};
}

void proposer_note_failure(struct proposer *proposer, struct candidate *candidate,
                           const struct strbuf *output) {
    for (size_t i = 0; i < proposer->parts.len; i++) {
        struct part *part = &proposer->parts.items[i];
        if (part->language->note_failure)
            part->language->note_failure(part->reader, view_of(part, candidate), line_of(output));
    }
}

bool proposer_note_rejection(struct proposer *proposer, const struct edit *edit,
                             const struct strbuf *output) {
    size_t index = proposer->part_of.items[edit->replacements[0].file];
    const struct part *part = &proposer->parts.items[index];
    return part->language->note_rejection &&
           part->language->note_rejection(part->reader, key_in_part(edit->key, index), line_of(output));
}

// The candidate with a part's files replaced by `files`.
static struct candidate *with_part(const struct candidate *candidate, const struct part *part,
                                   const struct candidate *files) {
    struct candidate *result = candidate_create();
    for (size_t file = 0, own = 0; file < candidate->files.len; file++) {
        bool is_own = own < part->files.len && part->files.items[own] == file;
        candidate_share_file(result, is_own ? files->files.items[own++] : candidate->files.items[file]);
    }
    for (size_t i = 0; i < candidate->args.len; i++)
        candidate_add_arg(result, candidate->args.items[i]);
    return result;
}

// `rewrite` returns NULL to leave a part as it is.
static struct candidate *rewrite_parts(
    struct proposer *proposer, struct candidate *candidate, const char *keep,
    struct candidate *(*rewrite)(struct part *part, struct candidate *candidate, const char *keep)) {
    struct candidate *result = candidate_retain(candidate);
    for (size_t i = 0; i < proposer->parts.len; i++) {
        struct candidate *files = rewrite(&proposer->parts.items[i], candidate, keep), *before = result;
        if (!files)
            continue;
        result = with_part(before, &proposer->parts.items[i], files);
        candidate_release(before);
        candidate_release(files);
    }
    return result;
}

// A name that another reader's file spells too has to stay.
static struct candidate *rename_part(struct part *part, struct candidate *candidate, const char *keep) {
    if (!part->language->rename)
        return NULL;
    struct strbuf kept = {0};
    strbuf_add_str(&kept, keep ? keep : "");
    for (size_t file = 0, own = 0; file < candidate->files.len; file++) {
        if (own < part->files.len && part->files.items[own] == file)
            own++;
        else
            strbuf_addf(&kept, "\n%s", candidate->files.items[file]->text);
    }
    struct candidate *renamed =
        part->language->rename(part->reader, view_of(part, candidate), strbuf_text(&kept));
    strbuf_release(&kept);
    return renamed;
}

static struct candidate *format_part(struct part *part, struct candidate *candidate, const char *keep) {
    (void)keep;
    return part->language->format ? part->language->format(part->reader, view_of(part, candidate)) : NULL;
}

struct candidate *proposer_rename(struct proposer *proposer, struct candidate *candidate, const char *keep) {
    return rewrite_parts(proposer, candidate, keep, rename_part);
}

struct candidate *proposer_format(struct proposer *proposer, struct candidate *candidate) {
    return rewrite_parts(proposer, candidate, NULL, format_part);
}

char *candidate_missing_name(const struct candidate *candidate, struct line line) {
    char *name = NULL;
    const struct language *asked = NULL;
    for (size_t i = 0; i < candidate->files.len && !name; i++) {
        const struct language *language = candidate->files.items[i]->language;
        if (language != asked && language->missing_name)
            name = language->missing_name(line);
        asked = language;
    }
    return name;
}

bool proposer_studies_first(const struct proposer *proposer) {
    for (size_t i = 0; i < proposer->parts.len; i++)
        if (proposer->parts.items[i].language->study && proposer->parts.items[i].language->study->first)
            return true;
    return false;
}

bool proposer_wants_study(struct proposer *proposer, struct candidate *candidate, struct study *study) {
    for (size_t i = 0; i < proposer->parts.len; i++) {
        struct part *part = &proposer->parts.items[i];
        const struct language_study *kind = part->language->study;
        if (kind && kind->is_wanted(part->reader, view_of(part, candidate))) {
            *study = (struct study){kind, proposer, part, .whole = candidate_retain(candidate),
                                    .files = candidate_retain(part->view)};
            return true;
        }
    }
    return false;
}

struct trial_place {
    const struct study *study;
    struct tester *tester;
    int ticket;
};

static void run_trial(void *context, struct candidate *files) {
    const struct trial_place *place = context;
    struct candidate *whole = with_part(place->study->whole, place->study->part, files);
    place->tester->run_in_chore(place->tester, place->ticket,
                                &(struct test){whole, .level = place->study->level, .is_trial = true});
    candidate_release(whole);
}

void study_make(void *context, struct tester *tester, int ticket) {
    struct study *study = context;
    struct trial trial = {run_trial, &(struct trial_place){study, tester, ticket}, tester->shared_dir,
                          &study->is_cancelled};
    study->result =
        study->kind->make(study->proposer->setup, study->files, &trial, study->timeout, &study->error);
}

void study_deliver(struct study *study) {
    study->kind->take(study->part->reader, study->result);
    study->result = NULL;
}

void study_release(struct study *study) {
    if (study->result)
        study->kind->free(study->result);
    candidate_release(study->files);
    candidate_release(study->whole);
}
