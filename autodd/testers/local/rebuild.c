#include "autodd/testers/local/rebuild.h"

#include <pthread.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "autodd/testers/local/fingerprint.h"
#include "autodd/testers/local/host_view.h"
#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/lines.h"
#include "common/base/path.h"
#include "common/base/str.h"
#include "common/toolchain/nvcc_plan.h"

#define MODULE_ID_FLAG "--gen_module_id_file"
#define PLACEHOLDER "the fatbin of a later build goes here"
#define MODULE_ID "_00000000_9_autodd_cu_00000000"

enum { SHELLS_KEPT = 6, LARGEST_SHELL = 32 << 20, SPARE_ROOM = 64 << 10 };

// A linked program, with room for another fatbin.
struct shell {
    uint64_t host_view, key, last_use, fingerprint;
    struct strbuf image;
    struct strbuf messages; // of the host's steps
    size_t offset, room;
};

struct rebuild {
    struct nvcc_plan plan;
    char *dir, *patched;
    // All but `linked` are NULL unless the program holds one fatbin, as the device's steps left it.
    const char *linked, *fatbin, *fatbin_source, *stub, *host_object, *module_id;
    size_t fatbin_step;
    struct strlist clang; // for the host's side, or empty
    pthread_mutex_t lock;
    struct shell shells[SHELLS_KEPT];
    uint64_t uses;
    atomic_size_t latest_room; // that a shell was given
};

// cudafe++ would name the module for cicc. With a name of ours, neither waits for the other.
static void name_the_module(struct rebuild *rebuild) {
    for (size_t i = 0; i < rebuild->plan.steps.len; i++) {
        struct nvcc_step *step = &rebuild->plan.steps.items[i];
        for (size_t word = step->argv.len; word-- > 1;)
            if (str_equal(step->argv.items[word], MODULE_ID_FLAG))
                strlist_remove(&step->argv, word);
        if (step->kind == NVCC_CICC)
            rebuild->module_id = nvcc_step_option(step, "--module_id_file_name");
    }
}

static void find_lone_fatbin(struct rebuild *rebuild) {
    const char *stub = NULL;
    size_t count = 0;
    for (size_t i = 0; i < rebuild->plan.steps.len; i++) {
        const struct nvcc_step *step = &rebuild->plan.steps.items[i];
        if (strlist_contains(&step->argv, "--device-c")) // the device linker makes another of it
            return;
        if (step->kind == NVCC_CICC)
            stub = nvcc_step_option(step, "--stub_file_name");
        if (step->kind == NVCC_HOST_COMPILE && !rebuild->host_object)
            rebuild->host_object = nvcc_step_option(step, "-o");
        if (step->kind == NVCC_FATBINARY && !strlist_contains(&step->argv, "-link") && !count++)
            rebuild->fatbin_step = i;
    }
    const struct nvcc_step *step = &rebuild->plan.steps.items[rebuild->fatbin_step];
    const char *fatbin = nvcc_step_joined_option(step, "--create="),
               *source = nvcc_step_joined_option(step, "--embedded-fatbin=");
    if (count != 1 || !stub || !fatbin || !source)
        return;
    rebuild->fatbin = fatbin;
    rebuild->fatbin_source = source;
    rebuild->stub = stub;
    name_the_module(rebuild);
}

struct rebuild *rebuild_create(const struct strlist *argv, const char *dir, const struct worker *worker) {
    struct rebuild *rebuild = xcalloc(1, sizeof *rebuild);
    pthread_mutex_init(&rebuild->lock, NULL);
    rebuild->dir = xstrdup(dir);
    rebuild->patched = path_join(dir, "patched");
    bool ok = worker_query_plan(worker, argv, dir, &rebuild->plan, NULL) && rebuild->plan.steps.len;
    for (size_t i = 0; ok && i < rebuild->plan.steps.len; i++)
        ok = !rebuild->plan.steps.items[i].stdout_path;
    if (!ok || !(rebuild->linked = nvcc_step_option(&vec_last(&rebuild->plan.steps), "-o"))) {
        rebuild_free(rebuild);
        return NULL;
    }
    find_lone_fatbin(rebuild);
    return rebuild;
}

static void shell_release(struct shell *shell) {
    strbuf_release(&shell->image);
    strbuf_release(&shell->messages);
}

void rebuild_free(struct rebuild *rebuild) {
    if (!rebuild)
        return;
    for (int i = 0; i < SHELLS_KEPT; i++)
        shell_release(&rebuild->shells[i]);
    pthread_mutex_destroy(&rebuild->lock);
    nvcc_plan_release(&rebuild->plan);
    strlist_release(&rebuild->clang);
    free(rebuild->dir);
    free(rebuild->patched);
    free(rebuild);
}

void rebuild_set_host_compiler(struct rebuild *rebuild, const struct strlist *clang) {
    for (struct shell *shell = rebuild->shells; shell < rebuild->shells + SHELLS_KEPT; shell++) {
        shell_release(shell);
        *shell = (struct shell){0};
    }
    strlist_release(&rebuild->clang);
    strlist_add_all(&rebuild->clang, clang);
}

// One build under way.
struct attempt {
    struct rebuild *rebuild;
    struct worker *worker;
    const struct rebuild_order *order;
    struct observation *observation;
    uint64_t host_view; // see host_view.h
    uint64_t host_fingerprint;
    bool has_front; // those steps have run, and said this:
    struct strbuf front_messages;
    struct strbuf placeholder; // that clang has linked in, ahead of the fatbin; or empty
    bool clang_has_failed;
};

// Without a lone fatbin, every step is of the last kind.
enum side { SIDE_DEVICE, SIDE_HOST_FRONT, SIDE_HOST_BACK };

static bool read_made(const struct worker *worker, const char *name, struct strbuf *out) {
    char *path = path_join(worker->sandbox.work_dir, name);
    bool ok = file_read(path, out, NULL);
    free(path);
    return ok;
}

static bool write_made(const struct attempt *attempt, const char *name, const struct strbuf *text) {
    struct worker *worker = attempt->worker;
    char *path = path_join(worker->sandbox.work_dir, name);
    worker->broken |= !file_write(path, strbuf_text(text), text->len, &worker->error);
    chmod(path, 0700);
    free(path);
    return !worker->broken;
}

static bool alters(const struct rebuild_order *order) {
    return order->poison || order->detour.fault;
}

// Keeps what cicc wrote, for the next alteration.
static bool alter_output(const struct attempt *attempt, const struct nvcc_step *cicc) {
    const struct rebuild_order *order = attempt->order;
    const char *name = nvcc_step_option(cicc, "-o");
    char *unaltered = xformat("%s.unaltered", name ? name : "");
    struct strbuf ptx = {0}, detoured = {0}, poisoned = {0};
    bool ok = name && (read_made(attempt->worker, unaltered, &ptx) ||
                       (read_made(attempt->worker, name, &ptx) && write_made(attempt, unaltered, &ptx)));
    if (order->detour.fault)
        detour_ptx(&ptx, order->detour, &detoured);
    if (order->poison)
        poison_ptx(order->detour.fault ? &detoured : &ptx, order->poison, &poisoned);
    ok = ok && write_made(attempt, name, order->poison ? &poisoned : &detoured);
    strbuf_release(&poisoned);
    strbuf_release(&detoured);
    strbuf_release(&ptx);
    free(unaltered);
    return ok;
}

// Staging a text sweeps away all that was built before.
static bool has_ptx(const struct attempt *attempt) {
    const char *name = NULL;
    for (size_t i = 0; i < attempt->rebuild->plan.steps.len; i++)
        if (attempt->rebuild->plan.steps.items[i].kind == NVCC_CICC)
            name = nvcc_step_option(&attempt->rebuild->plan.steps.items[i], "-o");
    char *path = name ? path_join(attempt->worker->sandbox.work_dir, name) : NULL;
    bool exists = path && file_exists(path);
    free(path);
    return exists;
}

static bool run_argv(const struct attempt *attempt, char *const *argv) {
    struct launch launch = {
        .argv = argv, .env = &attempt->rebuild->plan.env, .limits = attempt->order->limits};
    return worker_run(attempt->worker, &launch, attempt->observation);
}

static enum side side_of(const struct rebuild *rebuild, size_t step) {
    enum nvcc_step_kind kind = rebuild->plan.steps.items[step].kind;
    return !rebuild->fatbin || step > rebuild->fatbin_step       ? SIDE_HOST_BACK
           : kind == NVCC_PREPROCESS_HOST || kind == NVCC_CUDAFE ? SIDE_HOST_FRONT
                                                                 : SIDE_DEVICE;
}

static bool run_steps(const struct attempt *attempt, enum side side) {
    const struct rebuild *rebuild = attempt->rebuild;
    bool reuse_ptx = alters(attempt->order) && has_ptx(attempt);
    for (size_t i = 0; i < rebuild->plan.steps.len; i++) {
        const struct nvcc_step *step = &rebuild->plan.steps.items[i];
        if (side_of(rebuild, i) != side || step->kind == NVCC_REMOVE || step->kind == NVCC_INTERNAL)
            continue;
        bool is_done = reuse_ptx && (step->kind == NVCC_PREPROCESS_DEVICE || step->kind == NVCC_CICC);
        if ((!is_done && !run_argv(attempt, step->argv.items)) ||
            (step->kind == NVCC_CICC && alters(attempt->order) && !alter_output(attempt, step)))
            return false;
    }
    return true;
}

static bool run_host_steps(const struct attempt *attempt) {
    strbuf_add(&attempt->observation->output, strbuf_text(&attempt->front_messages),
               attempt->front_messages.len);
    return (attempt->has_front || run_steps(attempt, SIDE_HOST_FRONT)) && run_steps(attempt, SIDE_HOST_BACK);
}

// nvcc's last step, less the device linker's object, which only code with -rdc needs.
static bool link_host_object(const struct attempt *attempt) {
    const struct rebuild *rebuild = attempt->rebuild;
    const struct strlist *words = &vec_last(&rebuild->plan.steps).argv;
    struct strlist argv = {0};
    for (size_t i = 0; i < words->len; i++)
        if (!str_ends_with(words->items[i], "_dlink.o"))
            strlist_add(&argv, words->items[i]);
    bool ok = run_argv(attempt, argv.items);
    strlist_release(&argv);
    return ok;
}

// Whatever goes wrong here is for nvcc's own steps to judge.
static bool link_with_clang(const struct attempt *attempt, const struct strbuf *fatbin) {
    const struct rebuild *rebuild = attempt->rebuild;
    struct observation run = {0};
    struct attempt quiet = *attempt;
    struct strlist argv = {0};
    char *name = path_join(rebuild->dir, "padded.fatbin");
    quiet.observation = &run;
    strlist_add_all(&argv, &rebuild->clang);
    strlist_split_shell(&argv, "-Xclang -fcuda-include-gpubinary -Xclang", NULL);
    strlist_add(&argv, name);
    strlist_split_shell(&argv, "-c -o", NULL);
    strlist_add(&argv, rebuild->host_object);
    bool ok = write_made(attempt, name, fatbin) && run_argv(&quiet, argv.items) && link_host_object(&quiet);
    free(name);
    strlist_release(&argv);
    observation_release(&run);
    return ok;
}

static void add_padded(struct strbuf *out, const char *bytes, size_t len, size_t room) {
    strbuf_reserve(out, room);
    memset(out->data, 0, room);
    memcpy(out->data, bytes, len);
    strbuf_set_len(out, room);
}

// clang needs nothing of the device's steps but their fatbin, which can be filled in later.
static void link_ahead(struct attempt *attempt) {
    add_padded(&attempt->placeholder, PLACEHOLDER, strlen(PLACEHOLDER), attempt->rebuild->latest_room);
    if ((attempt->clang_has_failed = !link_with_clang(attempt, &attempt->placeholder)))
        strbuf_release(&attempt->placeholder);
}

// Each side of an attempt, with a helper and an observation of its own.
static bool run_side(void *context, struct worker *helper, size_t side) {
    struct attempt *attempt = (struct attempt *)context + side;
    attempt->worker = helper;
    if (side == SIDE_DEVICE)
        return run_steps(attempt, SIDE_DEVICE);
    if (!attempt->rebuild->clang.len)
        run_steps(attempt, SIDE_HOST_FRONT);
    else if (attempt->rebuild->latest_room)
        link_ahead(attempt);
    return true;
}

static bool may_have_shell(const struct attempt *attempt) {
    struct rebuild *rebuild = attempt->rebuild;
    bool found = false;
    pthread_mutex_lock(&rebuild->lock);
    for (int i = 0; i < SHELLS_KEPT; i++)
        found |= rebuild->shells[i].host_view == attempt->host_view;
    pthread_mutex_unlock(&rebuild->lock);
    return found;
}

// If the host's front end fails beside them, it runs again in its turn, for its messages.
static bool run_device_steps(struct attempt *attempt) {
    const char *module_id = attempt->rebuild->module_id;
    if (module_id &&
        !write_made(attempt, module_id, &(struct strbuf){.data = MODULE_ID, .len = strlen(MODULE_ID)}))
        return false;
    if (!attempt->order->has_spare_core || !module_id || may_have_shell(attempt))
        return run_steps(attempt, SIDE_DEVICE);
    struct attempt sides[] = {[SIDE_DEVICE] = *attempt, [SIDE_HOST_FRONT] = *attempt};
    struct observation front = {0};
    sides[SIDE_HOST_FRONT].observation = &front;
    bool ok = worker_share_out(attempt->worker, COUNT_OF(sides), run_side, sides);
    if ((attempt->has_front = observation_succeeded(&front)))
        strbuf_add(&attempt->front_messages, strbuf_text(&front.output), front.output.len);
    attempt->placeholder = sides[SIDE_HOST_FRONT].placeholder;
    attempt->clang_has_failed = sides[SIDE_HOST_FRONT].clang_has_failed;
    observation_release(&front);
    return ok;
}

// The stub says which kernels and variables the host registers. Its line markers do not matter.
static uint64_t shell_key(const struct attempt *attempt) {
    struct strbuf stub = {0};
    uint64_t key = attempt->host_view;
    read_made(attempt->worker, attempt->rebuild->stub, &stub);
    for (struct line rest = {stub.data, stub.len}, line; line_next(&rest, &line);)
        for (size_t i = 0; i < line.len && !str_starts_with(line.text, "# "); i++)
            // Its own temporaries are numbered after those of the device code.
            if (str_starts_with(line.text + i, "__T"))
                i += 2 + strspn(line.text + i + 3, "0123456789");
            else
                key = XXH3_64bits_withSeed(line.text + i, 1, key);
    strbuf_release(&stub);
    return key;
}

// Sets `image` to a program with this fatbin, if there is a shell for it.
static bool fill_shell(struct attempt *attempt, uint64_t key, const struct strbuf *fatbin,
                       struct strbuf *image) {
    struct rebuild *rebuild = attempt->rebuild;
    pthread_mutex_lock(&rebuild->lock);
    for (struct shell *shell = rebuild->shells; shell < rebuild->shells + SHELLS_KEPT && !image->len;
         shell++) {
        if (shell->key != key || shell->room < fatbin->len)
            continue;
        shell->last_use = ++rebuild->uses;
        attempt->host_fingerprint = shell->fingerprint;
        strbuf_add(image, shell->image.data, shell->image.len);
        memset(image->data + shell->offset, 0, shell->room);
        memcpy(image->data + shell->offset, fatbin->data, fatbin->len);
        strbuf_add(&attempt->observation->output, strbuf_text(&shell->messages), shell->messages.len);
    }
    pthread_mutex_unlock(&rebuild->lock);
    return image->len;
}

// Takes the shell over. It replaces one for the same host code, or else the oldest.
static void keep_shell(struct rebuild *rebuild, struct shell shell) {
    pthread_mutex_lock(&rebuild->lock);
    struct shell *old = rebuild->shells;
    for (int i = 1; i < SHELLS_KEPT && old->key != shell.key; i++)
        if (rebuild->shells[i].key == shell.key || rebuild->shells[i].last_use < old->last_use)
            old = &rebuild->shells[i];
    shell_release(old);
    *old = shell;
    old->last_use = ++rebuild->uses;
    pthread_mutex_unlock(&rebuild->lock);
}

static bool link_with_nvcc(const struct attempt *attempt, size_t padding) {
    const char *name = attempt->rebuild->fatbin_source;
    struct strbuf source = {0};
    bool ok = read_made(attempt->worker, name, &source);
    strbuf_addf(&source, "\nasm(\".pushsection .nv_fatbin\\n.zero %zu\\n.popsection\");\n", padding);
    ok = ok && write_made(attempt, name, &source) && run_host_steps(attempt);
    strbuf_release(&source);
    return ok;
}

// Keeps the program that was just linked around `padded`. Its messages began at `messages_from`.
static bool keep_linked(struct attempt *attempt, uint64_t key, const struct strbuf *padded,
                        size_t messages_from) {
    struct rebuild *rebuild = attempt->rebuild;
    const struct strbuf *output = &attempt->observation->output;
    struct shell shell = {.host_view = attempt->host_view, .key = key, .room = padded->len};
    struct strbuf object = {0};
    bool ok = read_made(attempt->worker, rebuild->linked, &shell.image);
    if (ok && rebuild->host_object && read_made(attempt->worker, rebuild->host_object, &object))
        attempt->host_fingerprint = shell.fingerprint = fingerprint_of_object(&object);
    const char *place = ok ? memmem(shell.image.data, shell.image.len, padded->data, shell.room) : NULL;
    if (place && shell.image.len <= LARGEST_SHELL) {
        shell.offset = (size_t)(place - shell.image.data);
        strbuf_add(&shell.messages, strbuf_text(output) + messages_from, output->len - messages_from);
        keep_shell(rebuild, shell);
    } else {
        shell_release(&shell);
    }
    strbuf_release(&object);
    return ok;
}

// Runs the host's steps, with zeros after the fatbin so that a larger one fits too.
static bool link_shell(struct attempt *attempt, uint64_t key, const struct strbuf *fatbin) {
    struct rebuild *rebuild = attempt->rebuild;
    size_t messages_from = attempt->observation->output.len, room = 2 * fatbin->len + SPARE_ROOM;
    struct strbuf padded = {0};
    add_padded(&padded, fatbin->data, fatbin->len, room);
    rebuild->latest_room = room;
    bool ok = ((rebuild->clang.len && rebuild->host_object && !attempt->clang_has_failed &&
                link_with_clang(attempt, &padded)) ||
               link_with_nvcc(attempt, room - fatbin->len)) &&
              keep_linked(attempt, key, &padded, messages_from);
    strbuf_release(&padded);
    return ok;
}

// A child puts the program in place: another thread's child may still hold a file that we wrote open, and the
// kernel would refuse to run it.
static bool install(const struct attempt *attempt, const char *made) {
    return str_equal(made, attempt->order->program) ||
           run_argv(attempt, (char *[]){"cp", (char *)made, (char *)attempt->order->program, NULL});
}

static uint64_t add_device_fingerprint(const struct attempt *attempt, uint64_t fingerprint) {
    for (size_t i = 0; i < attempt->rebuild->plan.steps.len; i++) {
        const struct nvcc_step *step = &attempt->rebuild->plan.steps.items[i];
        struct strbuf ptx = {0};
        if (step->kind == NVCC_CICC && nvcc_step_option(step, "-o") &&
            read_made(attempt->worker, nvcc_step_option(step, "-o"), &ptx))
            fingerprint = fingerprint_of_ptx(&ptx, fingerprint);
        strbuf_release(&ptx);
    }
    return fingerprint;
}

bool rebuild_run(struct rebuild *rebuild, struct worker *worker, const struct rebuild_order *order,
                 struct observation *observation) {
    struct attempt *attempt = &(struct attempt){rebuild, worker, order, observation,
                                                .host_view = host_view_hash(order->text, order->len)};
    char *dir = path_join(worker->sandbox.work_dir, rebuild->dir);
    worker->broken |= !dir_make_all(dir, &worker->error);
    free(dir);
    struct strbuf fatbin = {0}, image = {0};
    bool ok = run_device_steps(attempt), reuse = ok && order->reuse_host && rebuild->fatbin &&
                                                 read_made(attempt->worker, rebuild->fatbin, &fatbin) &&
                                                 fatbin.len;
    uint64_t key = reuse ? shell_key(attempt) : 0;
    if (reuse && attempt->placeholder.len)
        keep_linked(attempt, key, &attempt->placeholder, observation->output.len);
    if (ok)
        ok = reuse && fill_shell(attempt, key, &fatbin, &image)
                 ? write_made(attempt, rebuild->patched, &image) && install(attempt, rebuild->patched)
                 : (reuse ? link_shell(attempt, key, &fatbin) : run_host_steps(attempt)) &&
                       install(attempt, rebuild->linked);
    if (ok && order->fingerprint && attempt->host_fingerprint)
        *order->fingerprint = add_device_fingerprint(attempt, attempt->host_fingerprint);
    strbuf_release(&attempt->placeholder);
    strbuf_release(&attempt->front_messages);
    strbuf_release(&image);
    strbuf_release(&fatbin);
    return ok;
}

bool rebuild_check_host(struct rebuild *rebuild, struct worker *worker, struct limits limits,
                        struct observation *observation) {
    struct rebuild_order order = {.limits = limits};
    return !rebuild->clang.len ||
           run_steps(&(struct attempt){rebuild, worker, &order, .observation = observation}, SIDE_HOST_FRONT);
}

bool rebuild_may_share_memory(const struct rebuild *rebuild, const struct worker *worker) {
    bool may_share = false;
    for (size_t i = 0; i < rebuild->plan.steps.len && !may_share; i++) {
        const struct nvcc_step *step = &rebuild->plan.steps.items[i];
        const char *name = step->kind == NVCC_CICC ? nvcc_step_option(step, "-o") : NULL;
        struct strbuf ptx = {0};
        may_share = name && (!read_made(worker, name, &ptx) || strstr(strbuf_text(&ptx), ".shared"));
        strbuf_release(&ptx);
    }
    return may_share;
}
