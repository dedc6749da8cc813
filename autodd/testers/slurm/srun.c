#include "autodd/testers/slurm/srun.h"

#include <math.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/lines.h"
#include "common/base/str.h"

#define FIRST_PAUSE_SECONDS 0.5

enum { MOST_FRUITLESS_RUNS = 5, KEPT_COMPLAINTS = 1 << 14, QUOTED_LINES = 3 };

bool srun_command(const char *options, const struct strlist *agent, struct strlist *argv,
                  struct error *error) {
    // The other tasks outlive one that is lost, and all of them talk to us.
    static const char *const needed[] = {"--no-kill",   "--kill-on-bad-exit=0", "--wait=0",   "--mpi=none",
                                         "--input=all", "--output=all",         "--error=all"};
    char *srun = process_find_program("srun", NULL);
    if (!srun)
        return error_set(error, "--slurm needs srun, which is not on PATH");
    strlist_add_owned(argv, srun);
    strlist_add(argv, "--job-name=autodd");
    size_t first = argv->len;
    if (!strlist_split_shell(argv, options, error))
        return error_prefix(error, "--slurm");
    if (argv->len > first && argv->items[first][0] != '-')
        return error_set(error, "--slurm takes options of srun, such as '-N4 -c8', and '%s' is none",
                         argv->items[first]);
    for (size_t i = 0; i < COUNT_OF(needed); i++)
        strlist_add(argv, needed[i]);
    strlist_add_all(argv, agent);
    return true;
}

static void count_run(struct srun *srun) {
    srun->next_start = clock_seconds() + ldexp(FIRST_PAUSE_SECONDS, srun->fruitless_runs++);
}

bool srun_has_given_up(const struct srun *srun) {
    return !srun->process && srun->fruitless_runs >= MOST_FRUITLESS_RUNS;
}

void srun_start(struct srun *srun, const struct strlist *argv) {
    if (srun->process || srun_has_given_up(srun) || clock_seconds() < srun->next_start)
        return;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        error_set_errno(&srun->last_words, "cannot make a socket for srun");
        count_run(srun);
        return;
    }
    struct process_spec spec = {
        .argv = argv->items, .channel = ends[1], .winds_down = true, .output_limit = KEPT_COMPLAINTS};
    srun->process = process_start(&spec, &srun->last_words);
    srun->socket = ends[0];
    close(ends[1]);
    if (srun->process)
        return;
    close(ends[0]);
    count_run(srun);
}

static void exchange(struct srun *srun) {
    struct strbuf *out = &srun->outgoing;
    ssize_t len = out->len ? send(srun->socket, out->data, out->len, MSG_NOSIGNAL | MSG_DONTWAIT) : 0;
    strbuf_drop_front(out, len > 0 ? (size_t)len : 0);
    for (char chunk[4096]; (len = recv(srun->socket, chunk, sizeof chunk, MSG_DONTWAIT)) > 0;)
        strbuf_add(&srun->incoming, chunk, (size_t)len);
}

void sruns_exchange(struct srun *sruns, size_t count, double seconds) {
    struct pollfd *fds = xcalloc(count, sizeof *fds);
    for (size_t i = 0; i < count; i++)
        fds[i] = (struct pollfd){sruns[i].process ? sruns[i].socket : -1,
                                 sruns[i].outgoing.len ? POLLIN | POLLOUT : POLLIN, 0};
    poll(fds, count, (int)ceil(seconds * 1000));
    for (size_t i = 0; i < count; i++)
        if (fds[i].revents)
            exchange(&sruns[i]);
    free(fds);
}

bool srun_has_ended(struct srun *srun) {
    if (!srun->process || process_wait_any(&srun->process, 1, 0) < 0)
        return false;
    exchange(srun);
    return true;
}

// The first few lines say why it failed, and the rest what came of that.
static void quote_complaints(struct process_result *result, struct error *words) {
    struct strbuf text = {0};
    int quoted = 0;
    for (struct line rest = {result->err.data, result->err.len}, line;
         quoted < QUOTED_LINES && line_next(&rest, &line);)
        if (line.len && !bytes_start_with(line.text, line.len, "srun: job "))
            strbuf_addf(&text, "%s%.*s", quoted++ ? "; " : "", (int)line.len, line.text);
    if (!quoted) {
        strbuf_add_str(&text, "srun ");
        process_describe_end(result, &text);
    }
    error_set(words, "%s", text.data);
    strbuf_release(&text);
}

void srun_describe(const struct srun *srun, struct error *words) {
    struct line last = {"", 0};
    const struct strbuf *said = srun->process ? &process_result(srun->process)->err : &(struct strbuf){0};
    for (struct line rest = {said->data, said->len}, line; line_next(&rest, &line);)
        last = line.len ? line : last;
    error_set(words, "%.*s", (int)last.len, last.text);
}

void sruns_stop(struct srun *sruns, size_t count) {
    struct process **processes = xcalloc(count + 1, sizeof(struct process *));
    for (size_t i = 0; i < count; i++)
        if ((processes[i] = sruns[i].process))
            shutdown(sruns[i].socket, SHUT_WR); // at which agents tidy up and end
    process_wind_down(processes, count);
    for (struct srun *srun = sruns; srun < sruns + count; srun++) {
        if (!srun->process)
            continue;
        srun_has_ended(srun);
        quote_complaints(process_result(srun->process), &srun->last_words);
        process_free(srun->process);
        srun->process = NULL;
        close(srun->socket);
        strbuf_release(&srun->incoming);
        strbuf_release(&srun->outgoing);
        count_run(srun);
    }
    free(processes);
}
