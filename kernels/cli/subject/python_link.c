#include "kernels/cli/subject/python_link.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/str.h"

// A compiler may hold the interpreter's lock, and so keep the worker silent, for the first of these.
static const double SILENT_COMPILE_SECONDS = 120, LONGEST_COMPILE_SECONDS = 1800;

const char *reply_text(const json_t *reply, const char *key) {
    const char *text = json_string_value(json_object_get(reply, key));
    return text ? text : "";
}

bool reply_is(const json_t *reply, const char *status) {
    return str_equal(reply_text(reply, "status"), status);
}

static bool lose(struct python_link *link, const char *kind, const char *message) {
    link->card.failed = true;
    return error_set(&link->card.error, "%s: %s", kind, message);
}

static bool read_more(struct python_link *link, double deadline) {
    enum { READ_BYTES = 1 << 20, POLL_MILLISECONDS = 100 };
    while (poll(&(struct pollfd){link->socket, POLLIN, 0}, 1, POLL_MILLISECONDS) <= 0) {
        if (clock_seconds() < deadline)
            continue;
        if (link->worker)
            kill(link->worker, SIGKILL);
        link->card.failed = link->card.hung = true;
        return error_set(&link->card.error, "hung: no end after %g s", link->patience);
    }
    strbuf_reserve(&link->unread, READ_BYTES);
    ssize_t count = recv(link->socket, link->unread.data + link->unread.len, READ_BYTES, 0);
    if (count > 0)
        strbuf_set_len(&link->unread, link->unread.len + (size_t)count);
    return count > 0 || (count < 0 && errno == EINTR) || lose(link, "crash", "Python is gone");
}

static void consume(struct python_link *link, size_t count) {
    memmove(link->unread.data, link->unread.data + count, link->unread.len - count);
    strbuf_set_len(&link->unread, link->unread.len - count);
}

static json_t *read_message(struct python_link *link, double deadline) {
    const char *end;
    while (!(end = memchr(strbuf_text(&link->unread), '\n', link->unread.len)))
        if (!read_more(link, deadline))
            return NULL;
    size_t length = (size_t)(end - link->unread.data);
    json_t *message = json_loadb(link->unread.data, length, 0, NULL);
    consume(link, length + 1);
    if (!message)
        lose(link, "crash", "Python's reply is garbled");
    return message;
}

static json_t *read_reply(struct python_link *link) {
    double start = clock_seconds(), allowed = link->patience;
    json_t *reply;
    while ((reply = read_message(link, clock_seconds() + allowed)) &&
           (reply_is(reply, "compiling") || reply_is(reply, "running"))) {
        allowed = link->patience + (reply_is(reply, "compiling") ? SILENT_COMPILE_SECONDS : 0);
        if (clock_seconds() - start > LONGEST_COMPILE_SECONDS + link->patience)
            allowed = 0;
        json_decref(reply);
    }
    if (!reply_is(reply, "died") && !reply_is(reply, "fault"))
        return reply;
    lose(link, reply_is(reply, "died") ? "crash" : "fault", reply_text(reply, "message"));
    json_decref(reply);
    return NULL;
}

// A worker that takes nothing more has died, and the next read says how.
static void send_bytes(struct python_link *link, const char *bytes, size_t count) {
    for (ssize_t sent; count; bytes += sent, count -= (size_t)sent) {
        sent = send(link->socket, bytes, count, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR)
            return;
        sent = sent < 0 ? 0 : sent;
    }
}

static void tell(struct python_link *link, json_t *request, const void *payload, size_t payload_bytes) {
    strbuf_release(&link->fetched);
    if (payload)
        json_object_set_new(request, "payload", json_integer((json_int_t)payload_bytes));
    char *text = json_dumps(request, JSON_COMPACT), *line = xformat("%s\n", text);
    send_bytes(link, line, strlen(line));
    send_bytes(link, payload, payload_bytes);
    free(line);
    free(text);
    json_decref(request);
}

json_t *link_ask(struct python_link *link, json_t *request, const void *payload, size_t payload_bytes) {
    if (link->card.failed) {
        json_decref(request);
        return NULL;
    }
    tell(link, request, payload, payload_bytes);
    return read_reply(link);
}

// For the requests of a card, which only a broken worker fails.
static json_t *ask_surely(struct card *card, json_t *request) {
    struct python_link *link = (struct python_link *)card;
    json_t *reply = link_ask(link, request, NULL, 0);
    if (!reply || reply_is(reply, "ok"))
        return reply;
    card->out_of_memory = reply_is(reply, "no_memory");
    lose(link, "fault", reply_text(reply, "message"));
    json_decref(reply);
    return NULL;
}

// The worker has one allocation, which a new one replaces.
static char *link_allocate(struct card *card, size_t bytes) {
    json_t *reply = ask_surely(card, json_pack("{ss sI}", "op", "allocate", "bytes", (json_int_t)bytes));
    uintptr_t address = (uintptr_t)json_integer_value(json_object_get(reply, "address"));
    json_decref(reply);
    return (char *)address; // NOLINT(performance-no-int-to-ptr): it is another process's
}

static void link_release(struct card *card, char *memory) {
    (void)memory;
    link_allocate(card, 0);
}

static void link_upload(struct card *card, char *to, const void *from, size_t bytes) {
    tell((struct python_link *)card, json_pack("{ss sI}", "op", "upload", "to", address_json(to)), from,
         bytes);
}

// Takes more than is asked for: a small case's buffers then come in one round trip, not in a dozen.
static void fetch(struct python_link *link, const char *from, size_t bytes) {
    enum { LEAST_FETCH = 256 << 10 };
    size_t left = (size_t)(link->card.arena + link->card.arena_bytes - from);
    bytes = bytes > LEAST_FETCH ? bytes : left < LEAST_FETCH ? left : LEAST_FETCH;
    json_decref(ask_surely(&link->card, json_pack("{ss sI sI}", "op", "download", "from", address_json(from),
                                                  "bytes", (json_int_t)bytes)));
    while (!link->card.failed && link->unread.len < bytes)
        read_more(link, clock_seconds() + link->patience);
    if (link->card.failed)
        return;
    strbuf_add(&link->fetched, link->unread.data, bytes);
    link->fetched_at = from;
    consume(link, bytes);
}

static void link_download(struct card *card, void *to, const char *from, size_t bytes) {
    struct python_link *link = (struct python_link *)card;
    if (!link->fetched.len || from < link->fetched_at || from + bytes > link->fetched_at + link->fetched.len)
        fetch(link, from, bytes);
    if (!card->failed)
        memcpy(to, link->fetched.data + (from - link->fetched_at), bytes);
}

static void link_copy(struct card *card, char *to, const char *from, size_t bytes) {
    tell((struct python_link *)card,
         json_pack("{ss sI sI sI}", "op", "copy", "to", address_json(to), "from", address_json(from), "bytes",
                   (json_int_t)bytes),
         NULL, 0);
}

static void link_fill(struct card *card, char *to, unsigned char value, size_t bytes,
                      struct CUstream_st *stream) {
    (void)stream;
    tell((struct python_link *)card,
         json_pack("{ss sI si sI}", "op", "fill", "to", address_json(to), "value", value, "bytes",
                   (json_int_t)bytes),
         NULL, 0);
}

static bool connect_to(struct python_link *link, const char *folder) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s/socket", folder);
    link->socket = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return (link->socket >= 0 && connect(link->socket, (struct sockaddr *)&address, sizeof address) == 0) ||
           lose(link, "cannot reach Python", strerror(errno));
}

void link_open(struct python_link *link, const char *folder) {
    static const struct card_memory memory = {link_allocate, link_release, link_upload, link_download,
                                              link_copy,     link_fill,    NULL};
    *link = (struct python_link){.card = {.memory = &memory, .lock = PTHREAD_MUTEX_INITIALIZER},
                                 .log = -1,
                                 .patience = SILENT_COMPILE_SECONDS};
    json_t *greeting = connect_to(link, folder) ? read_reply(link) : NULL;
    link->worker = (pid_t)json_integer_value(json_object_get(greeting, "pid"));
    char *path = xformat("%s/%d.log", folder, link->worker);
    link->log = open(path, O_RDONLY | O_CLOEXEC);
    unlink(path);
    free(path);
    json_decref(greeting);
}

void link_close(struct python_link *link) {
    if (link->socket >= 0)
        close(link->socket);
    if (link->log >= 0)
        close(link->log);
    link->socket = link->log = -1;
    strbuf_release(&link->unread);
    strbuf_release(&link->fetched);
}

void link_take_output(struct python_link *link, struct strbuf *out) {
    char chunk[4096];
    for (ssize_t count; link->log >= 0 && (count = read(link->log, chunk, sizeof chunk)) > 0;)
        strbuf_add(out, chunk, (size_t)count);
}
