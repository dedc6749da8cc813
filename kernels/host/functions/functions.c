#include "kernels/host/functions/functions.h"

#include <pthread.h>
#include <stdlib.h>
#include <xxhash.h>

#include "common/base/alloc.h"
#include "common/base/str.h"
#include "kernels/host/functions/extras.h"
#include "kernels/host/functions/text.h"
#include "kernels/host/problem.h"

// Where the struct ended in its first release; every later one is longer.
#define FIRST_FUNCTIONS_SIZE (offsetof(kerf_attn_functions, extra_count) + sizeof(int32_t))

enum { MAX_ID = 999999999 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct functions *known;

static struct functions *find(int id) {
    struct functions *functions = known;
    while (functions && functions->id != id)
        functions = functions->next;
    return functions;
}

static struct functions *add(const kerf_attn_functions *given, const char *source, int id) {
    struct functions *functions = xmalloc(sizeof *functions);
    kerf_extra *extras = xcalloc((size_t)given->extra_count + 1, sizeof *extras);
    *functions = (struct functions){
        .given = {sizeof *given, given->score ? xstrdup(given->score) : NULL,
                  given->mask ? xstrdup(given->mask) : NULL, extras, given->extra_count},
        .source = xstrdup(source),
        .id = id,
        .mask_reads_batch = given->mask && text_mentions(given->mask, "b"),
        .mask_reads_head = given->mask && text_mentions(given->mask, "h"),
        .next = known,
    };
    for (int32_t i = 0; i < given->extra_count; i++) {
        extras[i] = given->extras[i];
        extras[i].name = xstrdup(extras[i].name);
        functions->has_gradients |= extras[i].differentiable != 0;
    }
    return known = functions;
}

static const struct functions *intern(const kerf_attn_functions *given) {
    char *source = text_of_functions(given);
    int id = (int)(XXH3_64bits(source, strlen(source)) % MAX_ID) + 1;
    pthread_mutex_lock(&lock);
    const struct functions *functions;
    while ((functions = find(id)) && !str_equal(functions->source, source))
        id = id % MAX_ID + 1;
    if (!functions)
        functions = add(given, source, id);
    pthread_mutex_unlock(&lock);
    free(source);
    return functions;
}

bool functions_normalize(kerf_attn_problem *problem, struct error *error) {
    kerf_attn_functions given;
    if (!problem->functions)
        return true;
    if (!sized_struct_copy(&given, sizeof given, FIRST_FUNCTIONS_SIZE, problem->functions, "functions",
                           error) ||
        !extras_check_declarations(&given, error))
        return false;
    problem->functions = given.score || given.mask ? &intern(&given)->given : NULL;
    return problem->functions || !given.extra_count ||
           error_set(error, "functions has extras, but neither a score nor a mask to read them");
}

const struct functions *functions_with_id(int id) {
    pthread_mutex_lock(&lock);
    const struct functions *functions = find(id);
    pthread_mutex_unlock(&lock);
    return functions;
}

void functions_describe(const kerf_attn_problem *problem, struct kernel_spec *spec) {
    if (!problem->functions)
        return;
    spec->user_score = problem->functions->score != NULL;
    spec->user_mask = has_mask_function(problem);
    spec->extras = problem->functions->extra_count;
    spec->extra_gradients = has_extra_gradients(problem);
    spec->functions = functions_of(problem)->id;
}
