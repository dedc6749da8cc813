#include "autodd/testers/slurm/lessons.h"

#include "autodd/testers/local/calibrate_rate.h"
#include "autodd/testers/local/needs.h"

// The rest of it comes from the command line.
static void wire_signature(struct wire *wire, struct signature *signature) {
    wire_value(wire, signature->kind);
    wire_value(wire, signature->bound);
    wire_value(wire, signature->of_all_steps);
    wire_value(wire, signature->step);
    wire_value(wire, signature->status);
    wire_text(wire, &signature->fault);
    wire_text(wire, &signature->message);
    wire_value(wire, signature->is_exception);
    wire_value(wire, signature->rank);
    wire_value(wire, signature->place);
    wire_list(wire, &signature->errors);
}

static void wire_borrowed(struct wire *wire, const char **text, struct strlist *texts) {
    char *own = wire->reading ? NULL : (char *)*text;
    wire_text(wire, &own);
    if (wire->reading && own)
        strlist_add_owned(texts, own);
    *text = own;
}

void wire_lessons(struct wire *wire, struct oracle *oracle, struct strlist *texts) {
    wire_signature(wire, &oracle->signature);
    wire_list(wire, &oracle->command.words);
    wire_value(wire, oracle->level_count);
    wire_value(wire, oracle->rate);
    wire_value(wire, oracle->first_seconds);
    wire_borrowed(wire, &oracle->run.line_flag, texts);
    wire_borrowed(wire, &oracle->run.sanitizer_tool, texts);
    wire_list(wire, &oracle->run.reference_flags);
    bool is_guarded = oracle->soundness;
    wire_value(wire, is_guarded);
    if (is_guarded && !oracle->soundness)
        oracle->soundness = soundness_create();
    wire_changes(wire, oracle);
}

void wire_changes(struct wire *wire, struct oracle *oracle) {
    struct strlist *hidden = &oracle->layout.hidden, theirs = {0};
    wire_value(wire, oracle->run.guards.in_shortcut);
    wire_list(wire, &oracle->layout.needed);
    wire_list(wire, wire->reading ? &theirs : hidden);
    for (size_t i = 0; i < theirs.len; i++)
        if (!strlist_contains(hidden, theirs.items[i]))
            strlist_add(hidden, theirs.items[i]);
    strlist_release(&theirs);
}

void wire_ruling(struct wire *wire, struct oracle *oracle) {
    double rate = oracle->rate;
    struct strlist hidden = {0};
    wire_value(wire, rate);
    wire_list(wire, wire->reading ? &hidden : &oracle->layout.hidden);
    if (wire->reading && !wire->damaged && rate < 1)
        oracle_set_rate(oracle, rate);
    if (hidden.len)
        needs_hide(oracle, &hidden);
    strlist_release(&hidden);
}
