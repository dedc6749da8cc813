// Adds what views ask for to a dump, side by side.
#include "irdump/stages/stages.h"

#include <xxhash.h>

#include "common/base/cli.h"
#include "irdump/built/modules.h"
#include "irdump/dump/ledger.h"
#include "irdump/stages/drivers.h"
#include "irdump/stages/makers.h"
#include "irdump/stages/replay.h"
#include "irdump/stages/stamps.h"
#include "irdump/stages/waiting.h"

struct task {
    struct target *target;
    const struct maker *maker;
    const char *file;
    enum outcome outcome;
    struct error error;
};

struct round {
    struct dump *dump;
    VEC(struct task) tasks;
};

static bool explain_absence(const struct dump *dump, const struct target *target, enum artifact artifact,
                            struct error *error) {
    const struct step *failed = dump_failed_step(dump);
    if (target->missing[artifact])
        return error_set(error, "%s", target->missing[artifact]);
    if (!dump_knows(dump, artifact) && artifact >= STAGE_TTIR && artifact <= STAGE_LLIR)
        return error_set(error, "only Triton's cache has that stage");
    if (dump_has_modules(dump))
        return error_set(error, "%s came built, without it", target->module.name);
    return failed ? error_set(error, "the compile failed earlier, in %s", failed->name)
                  : error_set(error, "the compiler did not write it");
}

static bool has_ground(const struct dump *dump, struct task *task) {
    const struct target *target = task->target;
    if (task->maker->ground == FROM_FATBIN)
        return true;
    if (task->maker->ground == FROM_COMPILER)
        return replay_is_possible(dump, target, &task->error);
    enum artifact ground = task->maker->ground == FROM_CUBIN ? ARTIFACT_CUBIN : STAGE_PTX;
    return target->files[ground] ? dump_check(dump, target->files[ground], &task->error)
                                 : explain_absence(dump, target, ground, &task->error);
}

static void run_task(void *context, size_t index) {
    const struct round *round = context;
    struct task *task = &round->tasks.items[index];
    struct strbuf text = {0};
    if (has_ground(round->dump, task))
        task->outcome = task->maker->make(round->dump, task->target, &text, &task->error);
    if (task->outcome == MADE && !dump_write(round->dump, task->file, &text, &task->error))
        task->outcome = TROUBLE;
    strbuf_release(&text);
}

static const char *file_for(struct dump *dump, const struct target *target, const struct maker *maker) {
    if (!target->module.name)
        return dump_string(dump, "stages/%s/%s", target->arch, maker->file);
    const char *whole = dump_string(dump, "stages/%td/%s", target - dump->targets.items, maker->file);
    if (maker->ground != FROM_CUBIN || !part_of(dump, target) ||
        ledger_judge_file(dump->dir, whole) == FILE_INTACT)
        return whole;
    XXH64_hash_t chosen = 0;
    for (size_t i = 0; i < target->kernels.len; i++)
        chosen = XXH3_64bits_withSeed(&target->kernels.items[i].skipped, sizeof(bool), chosen);
    return dump_string(dump, "stages/%td/%016llx-%s", target - dump->targets.items,
                       (unsigned long long)chosen, maker->file);
}

static bool is_of_use(const struct dump *dump, const struct target *target, const struct maker *maker) {
    if (maker->ground == FROM_FATBIN)
        return target->module.fatbin && target_has_cubin(target) == (maker->artifact == ARTIFACT_CUBIN);
    bool spills = false;
    for (size_t i = 0; maker->artifact == ARTIFACT_UNBOUND_LOG && i < target->kernels.len; i++)
        spills |= kernel_spills(&target->kernels.items[i]);
    return dump_knows(dump, maker->artifact) && (maker->artifact != ARTIFACT_UNBOUND_LOG || spills);
}

static void add_task(struct round *round, struct target *target, const struct maker *maker) {
    struct dump *dump = round->dump;
    const char **held = &target->files[maker->artifact];
    if (*held && !target->module.name && !dump_check(dump, *held, NULL)) {
        cli_warning("%s/%s is cut short or gone, so it must be made again", dump->name, *held);
        *held = NULL;
    }
    if (*held || target->missing[maker->artifact])
        return;
    const char *file = file_for(dump, target, maker);
    if (target->module.name && ledger_judge_file(dump->dir, file) == FILE_INTACT)
        *held = file;
    else
        vec_push(&round->tasks,
                 (struct task){.target = target, .maker = maker, .file = file, .outcome = TROUBLE});
}

// Returns whether it tried to make anything. Modules are unpacked in a round before the rest.
static bool run_round(struct dump *dump, struct target *const *targets, size_t count, unsigned wanted,
                      bool unpacks, struct error *reasons) {
    struct round round = {.dump = dump};
    for (size_t i = 0; i < count; i++)
        for (const struct maker *maker = makers; maker->file; maker++)
            if ((wanted >> maker->artifact & 1) && (maker->ground == FROM_FATBIN) == unpacks &&
                is_of_use(dump, targets[i], maker))
                add_task(&round, targets[i], maker);
    struct strbuf doing = {0};
    for (size_t i = 0; i < round.tasks.len; i++)
        if (round.tasks.items[i].target == round.tasks.items[0].target)
            strbuf_addf(&doing, "%s%s", i ? ", " : "making ",
                        artifact_names[round.tasks.items[i].maker->artifact]);
    parallel_for_showing(round.tasks.len, run_task, &round, doing.data);
    strbuf_release(&doing);
    bool tried = round.tasks.len;
    for (size_t i = 0; i < round.tasks.len; i++) {
        const struct task *task = &round.tasks.items[i];
        enum artifact artifact = task->maker->artifact;
        if (task->outcome == MADE)
            task->target->files[artifact] = task->file;
        else if (task->outcome == UNSUPPORTED)
            task->target->missing[artifact] = dump_string(dump, "%s", task->error.message);
        if (reasons && task->target == *targets)
            reasons[artifact] = task->error;
    }
    vec_release(&round.tasks);
    return tried;
}

static bool lacks(const struct target *target, enum artifact artifact, unsigned wanted) {
    return (wanted >> artifact & 1) && !target->files[artifact] && !target->missing[artifact];
}

static void add_host_side(struct dump *dump, struct target *target, struct error *reasons) {
    struct error error;
    if (replay_is_possible(dump, target, &error) && stamps_hold(dump, &error) &&
        compile_host_side(dump, &error))
        error_set(&error, "the host side does not compile; see %s/build/messages.txt", dump->name);
    if (reasons)
        reasons[STAGE_HOST] = reasons[ARTIFACT_HOST_II] = error;
}

void stages_ensure(struct dump *dump, struct target *const *targets, size_t count, unsigned artifacts,
                   struct error *reasons) {
    struct target *first = *targets;
    for (enum artifact artifact = 0; reasons && artifact < ARTIFACT_COUNT; artifact++)
        explain_absence(dump, first, artifact, &reasons[artifact]);
    bool needs_cubin = artifacts & (1U << STAGE_SASS | 1U << ARTIFACT_LIVE);
    run_round(dump, targets, count, artifacts | (unsigned)needs_cubin << ARTIFACT_CUBIN, true, reasons);
    bool tried = run_round(dump, targets, count, artifacts, false, reasons);
    if (reasons && target_has_cubin(first) && !first->files[ARTIFACT_CUBIN])
        reasons[STAGE_SASS] = reasons[ARTIFACT_LIVE] = reasons[ARTIFACT_CUBIN];
    bool adds_host = dump->request.driver == DRIVER_NVCC &&
                     (dump->request.device_only || !dump_failed_step(dump)) &&
                     (lacks(first, STAGE_HOST, artifacts) || lacks(first, ARTIFACT_HOST_II, artifacts));
    if (adds_host)
        add_host_side(dump, first, reasons);
    if ((tried || adds_host) && !dump_has_modules(dump))
        dump_save(dump, NULL); // if this fails, the stage is only made again next time
    for (enum artifact artifact = 0; reasons && artifact < ARTIFACT_COUNT; artifact++)
        if (first->files[artifact])
            *reasons[artifact].message = '\0';
}

bool stage_ensure(struct dump *dump, struct target *target, enum artifact artifact, struct error *error) {
    struct error reasons[ARTIFACT_COUNT];
    stages_ensure(dump, &target, 1, 1U << artifact, reasons);
    return target->files[artifact] || error_set(error, "no %s in %s: %s", artifact_names[artifact],
                                                dump->name, reasons[artifact].message);
}

bool stage_load(struct listing *listing, struct dump *dump, struct target *target, enum artifact stage,
                const char *after, struct error *error) {
    *listing = (struct listing){0};
    bool ok =
        stage_ensure(dump, target, stage, error) && listing_load(listing, dump, target, stage, after, error);
    if (ok && dump_has_modules(dump))
        module_gather_sources(dump, target);
    return ok;
}
