#include "autodd/testers/local/signature.h"

#include <stdio.h>

#include "autodd/testers/local/traceback.h"
#include "common/base/alloc.h"
#include "common/base/str.h"

#define NOT_FOUND SIZE_MAX

static struct line whole_output(const struct observation *observation) {
    return (struct line){strbuf_text(&observation->output), observation->output.len};
}

static size_t find_pattern(const struct signature *signature, const struct observation *observation) {
    struct line output = whole_output(observation);
    struct regex_span match = {0};
    return regex_search(signature->regex, output.text, output.len, &match, 1)
               ? (size_t)(match.start - output.text)
               : NOT_FOUND;
}

// The step that was running when a limit struck.
static struct step_name step_over_limit(const struct observation *observation) {
    for (size_t i = observation->steps.len; i-- > 0;) // with --threads, it need not be the last to start
        if (str_equal(observation->steps.items[i].name.tool, observation->culprit))
            return observation->steps.items[i].name;
    struct step_name step = observation_step_at(observation, SIZE_MAX);
    if (!step.tool[0])
        snprintf(step.tool, sizeof step.tool, "%s", observation->culprit);
    return step;
}

static bool is_over_bound(const struct signature *signature, const struct observation *observation) {
    return observation->end == (signature->kind == SIGNATURE_HANG ? PROCESS_OVER_CPU : PROCESS_OVER_MEMORY);
}

// The first of the lines that say the most. A crash after ordinary errors is the failure, not they.
static struct line most_telling_line(const struct observation *observation, enum message_rank *rank) {
    struct line best = {0};
    *rank = MESSAGE_NOISE;
    for (struct line rest = whole_output(observation), line; line_next(&rest, &line);) {
        enum message_rank own = message_rank(line);
        bool outranks = own == MESSAGE_BARE_CRASH     ? *rank != MESSAGE_CRASH && *rank != own
                        : *rank == MESSAGE_BARE_CRASH ? own == MESSAGE_CRASH
                                                      : own > *rank;
        if (own != MESSAGE_WARNING && outranks) {
            best = line;
            *rank = own;
        }
    }
    return best;
}

bool signature_would_be_crash(const struct observation *observation) {
    enum message_rank rank = MESSAGE_NOISE;
    if (observation->status)
        most_telling_line(observation, &rank);
    return rank == MESSAGE_CRASH || rank == MESSAGE_BARE_CRASH;
}

static struct line last_line(const struct observation *observation) {
    struct line last = {0};
    for (struct line rest = whole_output(observation), line; line_next(&rest, &line);)
        if (line.len && line.text[0] != ' ' && message_rank(line) == MESSAGE_NOISE)
            last = line;
    return last;
}

static void learn_message(struct signature *signature, const struct observation *observation,
                          struct line line) {
    struct strbuf normal = {0};
    message_normalize(line, &normal);
    signature->message = xstrdup(strbuf_text(&normal));
    signature->rank = message_rank(line);
    signature->place = message_place(line);
    signature->step = observation_step_at(observation, (size_t)(line.text - observation->output.data));
    for (struct line rest = whole_output(observation), other; line_next(&rest, &other);) {
        if (message_rank(other) != MESSAGE_ERROR)
            continue;
        message_normalize(other, &normal);
        if (!strlist_contains(&signature->errors, strbuf_text(&normal)))
            strlist_add(&signature->errors, strbuf_text(&normal));
    }
    strbuf_release(&normal);
}

static bool learn_pattern(struct signature *signature, const struct observation *observation) {
    size_t offset = find_pattern(signature, observation);
    if (offset == NOT_FOUND)
        return false;
    for (struct line rest = whole_output(observation), line; line_next(&rest, &line);) {
        if (line.text + line.len >= observation->output.data + offset) {
            learn_message(signature, observation, line);
            break;
        }
    }
    return true;
}

// Python passes on what a compiler beneath it has said, and that is the failure. Otherwise its exception is.
static bool learn_exception(struct signature *signature, const struct observation *observation) {
    struct strlist failures = {0};
    traceback_failures(whole_output(observation), signature->own_dir, &failures);
    struct line native = {0};
    for (struct line rest = whole_output(observation), line;
         failures.len && !native.text && line_next(&rest, &line);)
        if (traceback_is_native_error(line))
            native = line;
    if (native.text)
        learn_message(signature, observation, native);
    else if ((signature->is_exception = failures.len))
        signature->message = xstrdup(failures.items[failures.len - 1]);
    strlist_release(&failures);
    return signature->message;
}

static bool has_exception(const struct signature *signature, const struct observation *observation) {
    struct strlist failures = {0};
    traceback_failures(whole_output(observation), signature->own_dir, &failures);
    bool found = strlist_contains(&failures, signature->message);
    strlist_release(&failures);
    return found;
}

bool signature_learn(struct signature *signature, const struct observation *observation) {
    signature->status = observation->status;
    signature->step = observation_step_at(observation, SIZE_MAX);
    if (signature->kind == SIGNATURE_HANG || signature->kind == SIGNATURE_MEMORY) {
        signature->step = step_over_limit(observation);
        return is_over_bound(signature, observation);
    }
    if (!observation_finished(observation))
        return false;
    if (signature->kind == SIGNATURE_TEXT || signature->kind == SIGNATURE_REGEX)
        return learn_pattern(signature, observation);
    if (signature->kind == SIGNATURE_SCRIPT)
        return observation->status == 0;
    if (observation->status == 0)
        return false;
    enum message_rank rank;
    struct line line = most_telling_line(observation, &rank);
    if (rank != MESSAGE_CRASH && rank != MESSAGE_BARE_CRASH && learn_exception(signature, observation))
        return true;
    if (!line.text)
        line = last_line(observation);
    if (line.text)
        learn_message(signature, observation, line);
    return true;
}

// A compiler that crashes has no reliable idea of where it was.
static bool is_in_place(const struct signature *signature, struct line line) {
    enum message_place place = message_place(line);
    return place == signature->place || signature->rank != MESSAGE_ERROR ||
           (signature->inlines_headers && signature->place == PLACE_SYSTEM && place == PLACE_OWN);
}

static size_t find_message(const struct signature *signature, const struct observation *observation) {
    size_t found = NOT_FOUND;
    struct strbuf normal = {0};
    for (struct line rest = whole_output(observation), line; line_next(&rest, &line);) {
        enum message_rank rank = message_rank(line);
        if (rank != signature->rank && rank < MESSAGE_ERROR)
            continue;
        message_normalize(line, &normal);
        if (signature->message && str_equal(strbuf_text(&normal), signature->message) &&
            is_in_place(signature, line)) {
            found = (size_t)(line.text - observation->output.data);
            break;
        }
        if (rank >= MESSAGE_ERROR && !strlist_contains(&signature->errors, strbuf_text(&normal)))
            break;
    }
    strbuf_release(&normal);
    return found;
}

static bool has_same_status(const struct signature *signature, int status, bool replayed) {
    if (replayed && status > 0 && status < 128)
        return signature->status > 0 && signature->status < 128;
    return status == signature->status;
}

bool signature_matches(const struct signature *signature, const struct observation *observation,
                       bool replayed) {
    if (signature->kind == SIGNATURE_HANG || signature->kind == SIGNATURE_MEMORY)
        return is_over_bound(signature, observation) &&
               str_equal(step_over_limit(observation).tool, signature->step.tool);
    if (!observation_finished(observation))
        return false;
    if (signature->kind == SIGNATURE_TEXT || signature->kind == SIGNATURE_REGEX)
        return find_pattern(signature, observation) != NOT_FOUND;
    if (signature->kind == SIGNATURE_FAULT)
        return true;
    if (!has_same_status(signature, observation->status, replayed))
        return false;
    if (signature->kind == SIGNATURE_SCRIPT)
        return true;
    if (signature->is_exception)
        return has_exception(signature, observation);
    size_t offset = observation->output.len;
    enum message_rank rank;
    if (signature->message)
        offset = find_message(signature, observation);
    else if (most_telling_line(observation, &rank).text) // a silent failure must stay silent
        return false;
    return offset != NOT_FOUND &&
           str_equal(observation_step_at(observation, offset).tool, signature->step.tool);
}

struct line signature_quote(const struct signature *signature, const struct strbuf *output) {
    struct observation observation = {.output = *output};
    size_t offset = signature->fault                                 ? 0
                    : signature->regex                               ? find_pattern(signature, &observation)
                    : signature->message && !signature->is_exception ? find_message(signature, &observation)
                                                                     : NOT_FOUND;
    for (struct line rest = whole_output(&observation), line; offset != NOT_FOUND && line_next(&rest, &line);)
        if (line.text + line.len >= output->data + offset)
            return line;
    return (struct line){"", 0};
}

void signature_describe(const struct signature *signature, struct strbuf *out) {
    const char *tool = signature->step.tool[0] ? signature->step.tool : "the command";
    int signal_number = signature->status > 128 && signature->status < 128 + 32 ? signature->status - 128 : 0;
    switch (signature->kind) {
    case SIGNATURE_INFERRED:
        strbuf_addf(out, "%s ", tool);
        process_describe_end(
            &(struct process_result){.end = signal_number ? PROCESS_SIGNALED : PROCESS_EXITED,
                                     .code = signal_number ? signal_number : signature->status},
            out);
        if (signature->message)
            strbuf_addf(out, ": %s", signature->message);
        break;
    case SIGNATURE_TEXT:
        strbuf_addf(out, "the output holds: %s", signature->pattern);
        break;
    case SIGNATURE_REGEX:
        strbuf_addf(out, "the output matches: %s", signature->pattern);
        break;
    case SIGNATURE_SCRIPT:
        strbuf_add_str(out, "the test exits with status 0");
        break;
    case SIGNATURE_FAULT:
        break;
    case SIGNATURE_HANG:
        if (signature->of_all_steps)
            strbuf_addf(out, "the command is still running, in %s, after %g s of CPU time", tool,
                        signature->bound);
        else
            strbuf_addf(out, "%s is still running after %g s of CPU time", tool, signature->bound);
        break;
    case SIGNATURE_MEMORY:
        strbuf_addf(out, "%s takes more than %g MB", tool, signature->bound);
        break;
    case SIGNATURE_DIFFERS:
        strbuf_addf(out, "the output differs from that of a build with %s", signature->pattern);
        break;
    }
    if (signature->fault)
        strbuf_addf(out, "%s%s", signature->kind == SIGNATURE_FAULT ? "" : "; ", signature->fault);
}

void signature_release(struct signature *signature) {
    regex_free(signature->regex);
    free(signature->message);
    free(signature->fault);
    strlist_release(&signature->errors);
}
