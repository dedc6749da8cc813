#include "autodd/testers/local/faults.h"

#include <pthread.h>
#include <stdio.h>

#include "autodd/model/language.h"
#include "autodd/testers/local/message.h"
#include "common/base/alloc.h"
#include "common/base/path.h"
#include "common/base/regex.h"
#include "common/base/str.h"

#define PREFIX "========="

enum { NEAR_BYTES = 4096 };

enum pattern { CHATTER, TROUBLE, RACE, FRAME, ADDRESS, NEAREST, WIDTH, OFFSET, BLOCK, PATTERN_COUNT };

static const char *const pattern_texts[PATTERN_COUNT] = {
    [CHATTER] = "^(COMPUTE-SANITIZER|\\w+ SUMMARY|Target application|Error: process didn't terminate)",
    [TROUBLE] = "^(Error|Fatal|Internal|.*\\bSanitizer Error)",
    [RACE] = "(?:Race reported between|^ +and) (\\w+) access at (.*?)(?: \\[\\d+ hazards?\\])?$",
    [FRAME] = "^ +(?:at |Device Frame: ?)(?:0x[0-9a-f]+ in )?(.*)",
    [ADDRESS] = "^ +(?:Address|Access at|Access to) (0x[0-9a-f]+)",
    [NEAREST] = "is (?:([\\d,]+) bytes (after|before)|inside) the nearest \\w+ at (\\w+) of size ([\\d,]+)",
    [OFFSET] = "^ +at .*?(?:\\+|(?<=at ))(0x[0-9a-f]+)",
    [BLOCK] = " in block \\((\\d+),(\\d+),(\\d+)\\)",
    [WIDTH] = "of size (\\d+)",
};
static struct regex *patterns[PATTERN_COUNT];

static void compile_patterns(void) {
    for (int i = 0; i < PATTERN_COUNT; i++)
        patterns[i] = regex_compile(pattern_texts[i], NULL);
}

enum { MOST_GROUPS = 5 };

static bool match(enum pattern pattern, struct line line, struct regex_span groups[MOST_GROUPS]) {
    return regex_search(patterns[pattern], line.text, line.len, groups, groups ? MOST_GROUPS : 0);
}

// The tool groups digits as the locale does.
static uint64_t number_of(struct regex_span span) {
    if (bytes_start_with(span.start, span.len, "0x"))
        return strtoull(span.start, NULL, 16);
    uint64_t number = 0;
    for (size_t i = 0; i < span.len; i++)
        number = char_is_digit(span.start[i]) ? 10 * number + (uint64_t)(span.start[i] - '0') : number;
    return number;
}

// "void ns::kernel<int>(int *)+0x70 in a.cu:12"
static struct frame frame_of(struct regex_span text) {
    struct frame frame = {0};
    char *copy = xmemdup(text.start, text.len), *colon = strrchr(copy, ':'), *place = NULL;
    for (char *at = copy; (at = strstr(at, " in ")); at++)
        place = at + strlen(" in ");
    if (place && colon > place && char_is_digit(colon[1])) {
        *colon = '\0';
        snprintf(frame.file, sizeof frame.file, "%s", path_basename(place));
        frame.line = (int)strtol(colon + 1, NULL, 10);
    }
    free(copy);
    return frame;
}

// The last name outside <> before the parameters.
static char *function_of(struct regex_span text) {
    struct regex_span name = {text.start, 0};
    int depth = 0;
    for (const char *at = text.start, *end = at + text.len; at < end; at++) {
        if (bytes_start_with(at, (size_t)(end - at), "(anonymous namespace)"))
            at = strchr(at, ')');
        else if (!depth && (*at == '(' || *at == '+'))
            break;
        else if (*at == '<' || *at == '>')
            depth += *at == '<' ? 1 : -1;
        else if (!depth && char_is_word(*at))
            name = at == name.start + name.len ? (struct regex_span){name.start, name.len + 1}
                                               : (struct regex_span){at, 1};
    }
    return xmemdup(name.start, name.len);
}

// The lines of one report.
struct record {
    struct line heading;
    VEC(struct line) details;
};

// A block whose memory has gone to a new allocation says nothing.
static bool was_freed(const struct access *access, const char *freed) {
    for (char *rest = (char *)freed; rest && *rest;) {
        uint64_t start = strtoull(rest, &rest, 16), end = start + strtoull(rest, &rest, 16);
        bool reused = access->side && access->nearest < end && access->nearest + access->nearest_size > start;
        if (access->address >= start && access->address < end && !reused)
            return true;
        rest = strchr(rest, '\n');
        rest += rest != NULL;
    }
    return false;
}

static enum address_kind locate(const struct access *access, const char *freed) {
    bool adjoins = access->distance <= access->width, is_near = access->distance <= NEAR_BYTES;
    if (access->address < NULL_BYTES)
        return ADDRESS_NULL;
    if (was_freed(access, freed))
        return ADDRESS_FREED;
    if (!access->side || !is_near)
        return ADDRESS_FAR;
    if (access->side == 'b')
        return adjoins ? ADDRESS_JUST_BEFORE : ADDRESS_BEFORE;
    return adjoins ? ADDRESS_JUST_PAST : ADDRESS_PAST;
}

// The tool looks at an access's first byte alone.
static bool leaves_allocation(const struct access *access) {
    return access->side &&
           (access->side != 'i' || access->address + access->width > access->nearest + access->nearest_size);
}

static void read_address(struct fault *fault, const struct record *record, const char *freed) {
    struct regex_span groups[MOST_GROUPS];
    struct access access = {.width = match(WIDTH, record->heading, groups) ? number_of(groups[1]) : 1};
    struct strbuf detail = {0};
    for (size_t i = 0; i < record->details.len; i++) {
        struct line line = record->details.items[i];
        if (match(ADDRESS, line, groups)) {
            access.address = number_of(groups[1]);
        } else if (match(NEAREST, line, groups)) {
            access.distance = groups[1].start ? number_of(groups[1]) : 0;
            access.side = groups[2].start ? *groups[2].start : 'i';
            access.nearest = number_of(groups[3]);
            access.nearest_size = number_of(groups[4]);
        } else {
            continue;
        }
        size_t indent = strspn(line.text, " ");
        strbuf_addf(&detail, "%s%.*s", detail.len ? " " : "", (int)(line.len - indent), line.text + indent);
    }
    if (!detail.len)
        return;
    fault->detail = strbuf_detach(&detail);
    fault->access = access;
    bool is_global = str_starts_with(fault->what, "Invalid __global__"); // other spaces have no allocations
    fault->address = is_global ? locate(&access, freed) : ADDRESS_UNSAID;
    if (strstr(fault->detail, "misaligned") && fault->address != ADDRESS_NULL)
        fault->address =
            is_global && leaves_allocation(&access) ? ADDRESS_MISALIGNED_OUTSIDE : ADDRESS_MISALIGNED;
}

// A report names one access, and then each that races with it.
static void read_races(struct faults *faults, const struct record *record, const struct regex_span *first) {
    struct regex_span other[MOST_GROUPS];
    for (size_t i = 0; i < record->details.len; i++) {
        if (!match(RACE, record->details.items[i], other))
            continue;
        bool has_read = *first[1].start == 'R' || *other[1].start == 'R';
        struct fault fault = {.what = xformat(RACE_WORDS " %s", has_read ? "a read" : "another write")};
        vec_push(&fault.frames, frame_of(first[2]));
        vec_push(&fault.partner, frame_of(other[2]));
        vec_push(&faults->list, fault);
    }
}

static void read_position(struct fault *fault, struct line line) {
    struct regex_span groups[MOST_GROUPS];
    if (match(OFFSET, line, groups))
        fault->instruction = number_of(groups[1]);
    if (!match(BLOCK, line, groups))
        return;
    fault->has_block = true;
    for (size_t i = 0; i < COUNT_OF(fault->block); i++)
        fault->block[i] = (unsigned)number_of(groups[i + 1]);
}

bool faults_are_the_devices(const struct faults *faults) {
    return faults->list.len && vec_last(&faults->list).frames.len;
}

static void read_record(struct faults *faults, const struct record *record, const char *freed) {
    struct line heading = record->heading;
    struct regex_span groups[MOST_GROUPS], outermost = {0};
    faults->is_partial |= memmem(heading.text, heading.len, "not printed", strlen("not printed")) != NULL;
    if (!heading.len || match(CHATTER, heading, NULL))
        return;
    if (match(RACE, heading, groups)) {
        read_races(faults, record, groups);
        return;
    }
    struct fault fault = {0};
    for (size_t i = 0; i < record->details.len; i++) {
        read_position(&fault, record->details.items[i]);
        if (match(FRAME, record->details.items[i], groups)) {
            outermost = groups[1];
            vec_push(&fault.frames, frame_of(outermost));
        }
    }
    if (outermost.start) {
        fault.what = xmemdup(heading.text, heading.len);
        fault.kernel = function_of(outermost);
        read_address(&fault, record, freed);
        vec_push(&faults->list, fault);
    } else if (match(TROUBLE, heading, NULL)) {
        faults->trouble = faults->trouble ? faults->trouble : xmemdup(heading.text, heading.len);
    } else if (!faults_are_the_devices(faults) && !bytes_start_with(heading.text, heading.len, "Warning")) {
        // After a kernel's fault, every call fails.
        struct strbuf normal = {0};
        message_normalize(heading, &normal);
        fault.what = strbuf_detach(&normal);
        vec_push(&faults->list, fault);
    }
}

void faults_read(struct faults *faults, struct line log, const char *freed) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, compile_patterns);
    struct record record = {{"", 0}, {0}};
    for (struct line line; line_next(&log, &line);) {
        if (!bytes_start_with(line.text, line.len, PREFIX " "))
            continue;
        line = (struct line){line.text + strlen(PREFIX " "), line.len - strlen(PREFIX " ")};
        if (line.len && *line.text == ' ') {
            vec_push(&record.details, line);
            continue;
        }
        read_record(faults, &record, freed);
        record.heading = line;
        record.details.len = 0;
    }
    read_record(faults, &record, freed);
    vec_release(&record.details);
}

static bool is_heading(struct line line) {
    return line.len > strlen(PREFIX " ") && line.text[strlen(PREFIX " ")] != ' ';
}

size_t faults_count_reports(const struct strbuf *log) {
    size_t count = 0;
    for (struct line rest = {log->data, log->len}, line; line_next(&rest, &line);)
        count += is_heading(line);
    return count;
}

void faults_drop_last_report(struct strbuf *log) {
    size_t kept = 0;
    for (struct line rest = {log->data, log->len}, line; line_next(&rest, &line);)
        kept = is_heading(line) ? (size_t)(line.text - log->data) : kept;
    strbuf_set_len(log, kept);
}

size_t faults_cut_at_mark(struct strbuf *log, const char *mark) {
    const char *heading = NULL;
    for (struct line rest = {log->data, log->len}, line; line_next(&rest, &line);) {
        size_t end = (size_t)(line.text + line.len - log->data);
        if (is_heading(line))
            heading = line.text;
        if (heading && end < log->len && memmem(line.text, line.len, mark, strlen(mark))) {
            strbuf_set_len(log, (size_t)(heading - log->data));
            return end + 1;
        }
    }
    return 0;
}

static void keep_first(struct faults *faults, size_t count) {
    for (size_t i = count; i < faults->list.len; i++) {
        struct fault *fault = &faults->list.items[i];
        free(fault->what);
        free(fault->kernel);
        free(fault->detail);
        vec_release(&fault->frames);
        vec_release(&fault->partner);
    }
    faults->list.len = count;
}

void faults_end_with_first_kernel(struct faults *faults) {
    const char *first = NULL;
    for (size_t i = 0; i < faults->list.len; i++) {
        const char *kernel = faults->list.items[i].kernel;
        first = first ? first : kernel;
        if (kernel && !str_equal(kernel, first))
            keep_first(faults, i);
    }
}

void faults_release(struct faults *faults) {
    keep_first(faults, 0);
    vec_release(&faults->list);
    free(faults->trouble);
    *faults = (struct faults){0};
}

char *fault_describe(const struct fault *fault) {
    static const char *const addresses[] = {
        [ADDRESS_UNSAID] = "",
        [ADDRESS_FREED] = ", in memory that was freed",
        [ADDRESS_JUST_PAST] = ", just past an allocation",
        [ADDRESS_JUST_BEFORE] = ", just before an allocation",
        [ADDRESS_PAST] = ", past an allocation",
        [ADDRESS_BEFORE] = ", before an allocation",
        [ADDRESS_FAR] = ", far from any allocation",
        [ADDRESS_MISALIGNED] = ", at a misaligned address",
        [ADDRESS_MISALIGNED_OUTSIDE] = ", at a misaligned address outside any allocation",
        [ADDRESS_NULL] = ", through a null pointer",
    };
    return xformat("%s%s%s%s", fault->what, fault->kernel ? " in " : "", fault->kernel ? fault->kernel : "",
                   addresses[fault->address]);
}
