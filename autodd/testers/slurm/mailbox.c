#include "autodd/testers/slurm/mailbox.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/process.h"
#include "common/base/str.h"

// After this long without a word, autodd is taken for gone, as when its machine has died.
#define ORPHANED_SECONDS 300.0

enum { POLL_MILLISECONDS = 50, LONGEST_REASON = 400 };

struct mailbox {
    int task;
    const char *folder;
    pthread_t thread;
    pthread_mutex_t reading, writing; // guard `input`, and stdout
    struct strbuf input;
};

bool mailbox_send(struct mailbox *mailbox, enum letter_kind kind, uint64_t id, const struct wire *body,
                  struct error *error) {
    struct strbuf line = {0};
    bool ok = letter_write(&(struct letter){mailbox->task, kind, id, *body}, mailbox->folder, &line, error);
    pthread_mutex_lock(&mailbox->writing);
    ok = ok &&
         (fd_write_all(STDOUT_FILENO, line.data, line.len) || error_set_errno(error, "cannot reach srun"));
    pthread_mutex_unlock(&mailbox->writing);
    strbuf_release(&line);
    return ok;
}

// False at the end of the input.
static bool receive(struct mailbox *mailbox) {
    char chunk[4096];
    ssize_t len = read(STDIN_FILENO, chunk, sizeof chunk);
    if (len <= 0)
        return len < 0 && (errno == EINTR || errno == EAGAIN);
    pthread_mutex_lock(&mailbox->reading);
    strbuf_add(&mailbox->input, chunk, (size_t)len);
    pthread_mutex_unlock(&mailbox->reading);
    return true;
}

static void *keep_in_touch(void *context) {
    struct mailbox *mailbox = context;
    double heard = clock_seconds(), spoke = heard;
    for (bool connected = true; connected && !process_interrupted();) {
        if (poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, POLL_MILLISECONDS) > 0) {
            connected = receive(mailbox);
            heard = clock_seconds();
        }
        connected &= clock_seconds() - heard < ORPHANED_SECONDS;
        if (clock_seconds() - spoke >= ALIVE_SECONDS) {
            connected &= mailbox_send(mailbox, LETTER_ALIVE, 0, &(struct wire){0}, NULL);
            spoke = clock_seconds();
        }
    }
    process_interrupt();
    return NULL;
}

struct mailbox *mailbox_open(int task, const char *folder, struct error *error) {
    struct mailbox *mailbox = xmalloc(sizeof *mailbox);
    *mailbox = (struct mailbox){task, folder, .reading = PTHREAD_MUTEX_INITIALIZER,
                                .writing = PTHREAD_MUTEX_INITIALIZER};
    if ((errno = pthread_create(&mailbox->thread, NULL, keep_in_touch, mailbox)) == 0)
        return mailbox;
    error_set_errno(error, "cannot start a thread");
    free(mailbox);
    return NULL;
}

bool mailbox_take(struct mailbox *mailbox, struct letter *letter) {
    pthread_mutex_lock(&mailbox->reading);
    bool found;
    while ((found = letter_take(&mailbox->input, mailbox->task, mailbox->folder, letter)) &&
           letter->kind == LETTER_ALIVE)
        wire_release(&letter->body);
    pthread_mutex_unlock(&mailbox->reading);
    return found;
}

void mailbox_close(struct mailbox *mailbox, const char *reason) {
    if (!mailbox)
        return;
    struct wire body = {.bytes = {(char *)reason, strnlen(reason, LONGEST_REASON), 0}};
    mailbox_send(mailbox, LETTER_GOODBYE, 0, &body, NULL);
    pthread_join(mailbox->thread, NULL);
    strbuf_release(&mailbox->input);
    free(mailbox);
}
