// After its magic, a report is a row of Protocol Buffers messages, each after its size: a header, and then
// blocks of a header, sources and results.
#include "irdump/built/profile.h"

#include "common/base/alloc.h"
#include "common/base/path.h"
#include "common/toolchain/cubin_file.h"
#include "irdump/built/modules.h"
#include "irdump/text/scan.h"

static const char magic[] = "NVR"; // with its NUL
#define STALL_METRIC "smsp__pcsamp_warps_issue_stalled_"

enum { INSTRUCTION_BYTES = 16 };

// The numbers of the fields that are read.
enum { BLOCK_SOURCES = 1, BLOCK_RESULTS = 2, BLOCK_STRINGS = 4, BLOCK_PAYLOAD_BYTES = 5 };
enum { SOURCE_ID = 1, SOURCE_BINARY = 4 };
enum { RESULT_NAME = 5, RESULT_METRIC = 13, RESULT_SOURCE = 15 };
enum { METRIC_NAME = 1, METRIC_VALUE = 2, METRIC_ELEMENT = 3, ELEMENT_ADDRESS = 1, ELEMENT_VALUE = 2 };
enum { VALUE_FLOAT = 2, VALUE_DOUBLE = 3 };

struct field {
    uint64_t number, value;
    struct ptx_text bytes;
};

struct reader {
    struct profile *profile;
    VEC(const char *) strings;
};

static bool take_bytes(struct ptx_text *rest, uint64_t count, struct ptx_text *bytes) {
    if (count > rest->len)
        return false;
    *bytes = (struct ptx_text){rest->at, count};
    *rest = (struct ptx_text){rest->at + count, rest->len - count};
    return true;
}

static bool take_varint(struct ptx_text *rest, uint64_t *value) {
    *value = 0;
    struct ptx_text byte;
    for (int shift = 0; shift < 64 && take_bytes(rest, 1, &byte); shift += 7) {
        *value |= (uint64_t)(*byte.at & 0x7f) << shift;
        if (!(*byte.at & 0x80))
            return true;
    }
    return false;
}

static bool take_field(struct ptx_text *message, struct field *field) {
    enum { VARINT, FIXED64, SIZED, FIXED32 = 5 };
    uint64_t key;
    if (!take_varint(message, &key))
        return false;
    *field = (struct field){.number = key >> 3};
    if (key % 8 == FIXED64 || key % 8 == FIXED32)
        return take_bytes(message, key % 8 == FIXED64 ? 8 : 4, &field->bytes);
    return take_varint(message, &field->value) &&
           (key % 8 == VARINT || (key % 8 == SIZED && take_bytes(message, field->value, &field->bytes)));
}

// All zeros when the message lacks it.
static struct field field_of(struct ptx_text message, uint64_t number) {
    for (struct field field; take_field(&message, &field);)
        if (field.number == number)
            return field;
    return (struct field){0};
}

static bool take_message(struct ptx_text *rest, struct ptx_text *message) {
    uint32_t size;
    if (!take_bytes(rest, sizeof size, message))
        return false;
    memcpy(&size, message->at, sizeof size);
    return take_bytes(rest, size, message);
}

static uint64_t number_in(struct ptx_text value) {
    struct field field = {0};
    take_field(&value, &field);
    double wide = 0;
    float narrow = 0;
    if (field.number == VALUE_DOUBLE && field.bytes.len == sizeof wide)
        memcpy(&wide, field.bytes.at, sizeof wide);
    if (field.number == VALUE_FLOAT && field.bytes.len == sizeof narrow)
        memcpy(&narrow, field.bytes.at, sizeof narrow);
    wide += narrow;
    return wide > 0 && wide < 1e19 ? (uint64_t)wide : field.value;
}

static struct ptx_text code_of(struct ptx_text cubin, const char *name) {
    struct cubin_file file;
    if (!cubin_open(&file, cubin.at, cubin.len))
        return (struct ptx_text){0};
    Elf64_Shdr section = cubin_section(&file, ".text.", name);
    const char *bytes = cubin_section_bytes(&file, section);
    return (struct ptx_text){bytes, bytes ? section.sh_size : 0};
}

struct profiled_kernel *profile_find(const struct profile *profile, const char *name, struct ptx_text cubin) {
    for (size_t i = 0; i < profile->kernels.len; i++) {
        struct profiled_kernel *kernel = &profile->kernels.items[i];
        if (!str_equal(kernel->name, name))
            continue;
        struct ptx_text ours = code_of(cubin, name),
                        ran = code_of(profile->modules.items[kernel->module].cubin, name);
        if (ours.len && ours.len == ran.len && memcmp(ours.at, ran.at, ran.len) == 0)
            return kernel;
    }
    return NULL;
}

// NULL when the report lacks the kernel's cubin.
static struct profiled_kernel *kernel_of(struct profile *profile, struct ptx_text result) {
    struct ptx_text spelled = field_of(result, RESULT_NAME).bytes,
                    source = field_of(result, RESULT_SOURCE).bytes;
    const char *name = arena_copy(&profile->arena, spelled.len ? spelled.at : "", spelled.len);
    size_t module = profile->modules.len;
    while (module > 0 && profile->modules.items[module - 1].id != field_of(source, SOURCE_ID).value)
        module--;
    struct ptx_text cubin = module ? profile->modules.items[module - 1].cubin : (struct ptx_text){0};
    size_t instructions = code_of(cubin, name).len / INSTRUCTION_BYTES;
    struct profiled_kernel *known = profile_find(profile, name, cubin);
    if (known || !instructions)
        return known;
    vec_push(&profile->kernels,
             (struct profiled_kernel){.name = name,
                                      .module = module - 1,
                                      .threads = -1,
                                      .dynamic_shared_bytes = -1,
                                      .samples = xcalloc(instructions, sizeof(struct sample)),
                                      .instructions = instructions});
    return &vec_last(&profile->kernels);
}

static const char *name_of_metric(const struct reader *reader, struct ptx_text metric) {
    uint64_t index = field_of(metric, METRIC_NAME).value;
    return index < reader->strings.len ? reader->strings.items[index] : "";
}

static struct ptx_text find_metric(const struct reader *reader, struct ptx_text result, const char *name) {
    for (struct field field; take_field(&result, &field);)
        if (field.number == RESULT_METRIC && str_equal(name_of_metric(reader, field.bytes), name))
            return field.bytes;
    return (struct ptx_text){0};
}

// -1 for a metric that is no reason to stall.
static int reason_of(struct profile *profile, const char *metric) {
    const char *reason = skip_prefix(metric, STALL_METRIC);
    if (!reason || str_ends_with(reason, "_not_issued"))
        return -1;
    char *words = xstrdup(reason);
    for (char *at = words; (at = strchr(at, '_'));)
        *at = ' ';
    if (profile->reasons.len < MOST_REASONS && !strlist_contains(&profile->reasons, words))
        strlist_add(&profile->reasons, words);
    int index = str_index((const char *const *)profile->reasons.items, (int)profile->reasons.len, words);
    free(words);
    return index;
}

// Each element of such a metric is an instruction's address and its count.
static void add_counts(struct profiled_kernel *kernel, struct ptx_text metric, uint64_t start, int reason) {
    for (struct field field; take_field(&metric, &field);) {
        uint64_t index =
            (number_in(field_of(field.bytes, ELEMENT_ADDRESS).bytes) - start) / INSTRUCTION_BYTES;
        uint64_t count = number_in(field_of(field.bytes, ELEMENT_VALUE).bytes);
        if (field.number != METRIC_ELEMENT || index >= kernel->instructions)
            continue;
        if (reason < 0) {
            kernel->samples[index].executed += count;
        } else {
            kernel->samples[index].stalls[reason] += count;
            kernel->samples[index].count += count;
            kernel->total += count;
        }
    }
}

static int launch_figure(const struct reader *reader, struct ptx_text result, const char *name) {
    struct ptx_text metric = find_metric(reader, result, name);
    uint64_t value = number_in(field_of(metric, METRIC_VALUE).bytes);
    return metric.len && value <= INT32_MAX ? (int)value : -1;
}

static void read_result(const struct reader *reader, struct ptx_text result) {
    struct profiled_kernel *kernel = kernel_of(reader->profile, result);
    if (!kernel)
        return;
    if (!kernel->launches++) {
        kernel->threads = launch_figure(reader, result, "launch__block_size");
        kernel->dynamic_shared_bytes = launch_figure(reader, result, "launch__shared_mem_per_block_dynamic");
    }
    struct ptx_text entry =
        field_of(find_metric(reader, result, "launch__function_pcs"), METRIC_ELEMENT).bytes;
    uint64_t start = number_in(field_of(entry, ELEMENT_VALUE).bytes);
    for (struct field field; take_field(&result, &field);) {
        const char *name = field.number == RESULT_METRIC ? name_of_metric(reader, field.bytes) : "";
        int reason = reason_of(reader->profile, name);
        if (reason >= 0 || str_equal(name, "inst_executed"))
            add_counts(kernel, field.bytes, start, reason);
    }
}

static bool read_block(struct reader *reader, struct ptx_text *rest) {
    struct ptx_text header, payload, message;
    if (!take_message(rest, &header) ||
        !take_bytes(rest, field_of(header, BLOCK_PAYLOAD_BYTES).value, &payload))
        return false;
    struct ptx_text strings = field_of(header, BLOCK_STRINGS).bytes;
    for (struct field field; take_field(&strings, &field);)
        vec_push(&reader->strings,
                 arena_copy(&reader->profile->arena, field.bytes.len ? field.bytes.at : "", field.bytes.len));
    for (uint64_t i = field_of(header, BLOCK_SOURCES).value; i > 0; i--) {
        if (!take_message(&payload, &message))
            return false;
        if (field_of(message, SOURCE_BINARY).bytes.len) // later ones only add addresses
            vec_push(&reader->profile->modules,
                     (struct profiled_module){field_of(message, SOURCE_ID).value,
                                              field_of(message, SOURCE_BINARY).bytes});
    }
    for (uint64_t i = field_of(header, BLOCK_RESULTS).value; i > 0; i--) {
        if (!take_message(&payload, &message))
            return false;
        read_result(reader, message);
    }
    return true;
}

bool profile_is_one(const char *bytes, size_t size) {
    return size >= sizeof magic && memcmp(bytes, magic, sizeof magic) == 0;
}

bool profile_read(struct profile *profile, const char *path, struct error *error) {
    *profile = (struct profile){0};
    if (!file_map(path, &profile->file, error))
        return false;
    if (!profile_is_one(profile->file.data, profile->file.size))
        return error_set(error,
                         "%s is not a report of Nsight Compute; `ncu --import FILE -o NEW.ncu-rep` unpacks a "
                         "compressed one",
                         path);
    struct reader reader = {.profile = profile};
    struct ptx_text rest = {profile->file.data + sizeof magic, profile->file.size - sizeof magic}, header;
    bool ok = take_message(&rest, &header);
    while (ok && rest.len)
        ok = read_block(&reader, &rest);
    vec_release(&reader.strings);
    if (!ok)
        return error_set(error, "%s is damaged or cut short", path);
    return profile->kernels.len ||
           error_set(error, "%s holds no single launch of a kernel with its code", path);
}

void profile_release(struct profile *profile) {
    for (size_t i = 0; i < profile->kernels.len; i++)
        free(profile->kernels.items[i].samples);
    vec_release(&profile->kernels);
    vec_release(&profile->modules);
    strlist_release(&profile->reasons);
    arena_release(&profile->arena);
    file_unmap(&profile->file);
}

const struct sample *profile_sample_at(const struct profiled_kernel *kernel, int address) {
    size_t index = (size_t)address / INSTRUCTION_BYTES;
    return address >= 0 && index < kernel->instructions ? &kernel->samples[index] : NULL;
}

void sample_add(struct sample *sum, const struct sample *sample) {
    sum->count += sample->count;
    sum->executed += sample->executed;
    for (int i = 0; i < MOST_REASONS; i++)
        sum->stalls[i] += sample->stalls[i];
}
