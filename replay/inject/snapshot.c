#include "replay/inject/snapshot.h"

#include <inttypes.h>

#include "common/base/alloc.h"
#include "common/base/str.h"
#include "common/toolchain/cubin_file.h"
#include "replay/inject/memory.h"

enum { CHUNK = 16 << 20 };

struct search {
    extent_vec known;
    bool *reached, *pointed_at; // for each of those
    VEC(size_t) waiting;
};

static bool read_chunk(char *chunk, uint64_t address, size_t size, cu_stream stream) {
    return !driver.cuMemcpyAsync(chunk, (const void *)address, size, stream) &&
           !driver.cuStreamSynchronize(stream);
}

static size_t chunk_size(struct extent extent, uint64_t done) {
    return extent.size - done < CHUNK ? extent.size - done : CHUNK;
}

// The loader fills in such a global with addresses of code, which are different in every process.
static bool is_filled_by_loader(const struct cubin_file *file, const Elf64_Sym *symbol) {
    for (size_t i = 0; i < file->header.e_shnum; i++) {
        Elf64_Shdr table = cubin_section_at(file, i);
        if ((table.sh_type != SHT_REL && table.sh_type != SHT_RELA) || table.sh_info != symbol->st_shndx)
            continue;
        for (uint64_t at = 0, place; table.sh_entsize && at < table.sh_size; at += table.sh_entsize)
            if (cubin_copy(file, table.sh_offset + at, &place, sizeof place) &&
                place - symbol->st_value < symbol->st_size)
                return true;
    }
    return false;
}

static bool is_variable(const struct cubin_file *file, const Elf64_Sym *symbol, const char *name) {
    const char *section = cubin_section_name(file, cubin_section_at(file, symbol->st_shndx));
    bool is_literal = name[0] == '$' || str_starts_with(name, "__unnamed_");
    bool is_empty_object = symbol->st_size == 1 && strstr(name, "_INTERNAL_"); // libraries have hundreds
    return (str_starts_with(section, ".nv.global") || str_equal(section, ".nv.constant3")) &&
           symbol->st_size && !is_literal && !is_empty_object && !is_filled_by_loader(file, symbol);
}

struct global {
    struct extent extent;
    const char *symbol;
    const char *first_value; // NULL if it has no initializer
};

typedef VEC(struct global) global_vec;

static global_vec list_globals(struct blob cubin, cu_module module) {
    global_vec globals = {0};
    struct cubin_file file;
    if (!cubin_open(&file, cubin.data, cubin.size))
        return globals;
    Elf64_Shdr table = cubin_section(&file, ".symtab", "");
    Elf64_Sym symbol;
    struct global global;
    for (size_t i = 0; (global.symbol = cubin_symbol(&file, table, i, &symbol)); i++)
        if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC && is_variable(&file, &symbol, global.symbol) &&
            !driver.cuModuleGetGlobal(&global.extent.address, &global.extent.size, module, global.symbol)) {
            Elf64_Shdr section = cubin_section_at(&file, symbol.st_shndx);
            const char *bytes = str_equal(cubin_section_name(&file, section), ".nv.global")
                                    ? NULL
                                    : cubin_section_bytes(&file, section);
            global.first_value = bytes ? bytes + symbol.st_value : NULL;
            vec_push(&globals, global);
        }
    return globals;
}

// Such as another module's global, or memory that another process shares.
static void add_untracked(extent_vec *known, const extent_vec *tracked, struct blob arguments) {
    for (uint64_t at = 0, word; at + sizeof word <= arguments.size; at += sizeof word) {
        struct extent extent;
        memcpy(&word, (const char *)arguments.data + at, sizeof word);
        if (word >> 32 && extent_find(tracked, word) < 0 && extent_find(known, word) < 0 &&
            !driver.cuMemGetAddressRange(&extent.address, &extent.size, word))
            extents_replace(known, extent);
    }
}

static extent_vec list_memory(const struct python_answer *answer, const global_vec *globals,
                              struct blob arguments) {
    extent_vec known = memory_list(), tracked = memory_list();
    for (size_t i = 0; i < answer->segments.len; i++)
        extents_remove(&known, answer->segments.items[i]);
    for (size_t i = 0; i < answer->tensors.len; i++)
        extents_replace(&known, answer->tensors.items[i]);
    for (size_t i = 0; i < globals->len; i++)
        extents_replace(&known, globals->items[i].extent);
    add_untracked(&known, &tracked, arguments);
    vec_release(&tracked);
    return known;
}

static void reach(struct search *search, size_t extent) {
    if (!search->reached[extent])
        vec_push(&search->waiting, extent);
    search->reached[extent] = true;
}

static void follow_pointers(struct search *search, const void *bytes, size_t size) {
    for (struct pointer pointer = {0}; pointer_next(&search->known, bytes, size, &pointer);) {
        reach(search, pointer.extent);
        search->pointed_at[pointer.extent] = true;
    }
}

static void save_extent(struct bundle *bundle, struct bundle_writer *writer, struct search *search,
                        struct extent extent, char *chunk, cu_stream stream) {
    uint64_t done = 0;
    for (size_t size; done < extent.size && !writer->failure; done += size) {
        size = chunk_size(extent, done);
        if (!read_chunk(chunk, extent.address + done, size, stream))
            break;
        follow_pointers(search, chunk, size);
        writer_add(writer, chunk, size);
    }
    struct bundle_piece contents = {0, writer_end_blob(writer)};
    if (done == extent.size) {
        vec_push(&bundle->buffers, (struct bundle_buffer){.address = extent.address, .size = extent.size});
        vec_push(&vec_last(&bundle->buffers).pieces, contents);
        return;
    }
    char *gap =
        xformat("the %" PRIu64 " bytes at %#" PRIx64 " could not be read", extent.size, extent.address);
    vec_push(&bundle->gaps, bundle_copy_text(bundle, gap));
    free(gap);
}

static int by_address(const void *left, const void *right) {
    const struct bundle_buffer *a = left, *b = right;
    return (a->address > b->address) - (a->address < b->address);
}

static void name_globals(struct bundle *bundle, const global_vec *globals, const struct search *search,
                         extent_vec *idle) {
    extent_vec saved = extents_of_buffers(bundle);
    for (const struct global *global = globals->items; global < globals->items + globals->len; global++) {
        struct extent extent = global->extent;
        ptrdiff_t found = extent_find(&saved, extent.address);
        if (found < 0 || saved.items[found].address != extent.address)
            continue;
        struct bundle_buffer *buffer = &bundle->buffers.items[found];
        buffer->symbol = bundle_copy_text(bundle, global->symbol);
        if (global->first_value && !search->pointed_at[extent_find(&search->known, extent.address)] &&
            XXH3_64bits(global->first_value, extent.size) == buffer->pieces.items[0].bytes.checksum)
            extents_replace(idle, extent);
    }
    vec_release(&saved);
}

extent_vec snapshot_before(struct bundle *bundle, struct bundle_writer *writer, cu_module module,
                           const struct python_answer *answer, cu_stream stream) {
    const struct bundle_launch *launch = bundle->launches.items;
    global_vec globals = list_globals(bundle->modules.items[0].cubin, module);
    struct search search = {.known = list_memory(answer, &globals, launch->arguments)};
    search.reached = xcalloc(search.known.len + 1, sizeof *search.reached);
    search.pointed_at = xcalloc(search.known.len + 1, sizeof *search.pointed_at);
    for (size_t i = 0; i < globals.len; i++)
        reach(&search, (size_t)extent_find(&search.known, globals.items[i].extent.address));
    for (size_t i = 0; i < launch->tensor_maps.len; i++)
        follow_pointers(&search, &launch->tensor_maps.items[i].address, sizeof(uint64_t));
    follow_pointers(&search, launch->arguments.data, launch->arguments.size);

    char *chunk = xmalloc(CHUNK);
    while (search.waiting.len)
        save_extent(bundle, writer, &search, search.known.items[vec_pop(&search.waiting)], chunk, stream);
    vec_sort(&bundle->buffers, by_address);
    extent_vec idle = {0};
    name_globals(bundle, &globals, &search, &idle);
    free(search.pointed_at);
    free(chunk);
    free(search.reached);
    vec_release(&search.waiting);
    vec_release(&search.known);
    vec_release(&globals);
    return idle;
}

void snapshot_drop_idle(struct bundle *bundle, const extent_vec *idle) {
    size_t kept = 0;
    for (size_t i = 0; i < bundle->buffers.len; i++) {
        struct bundle_buffer *buffer = &bundle->buffers.items[i];
        ptrdiff_t found = extent_find(idle, buffer->address);
        if (!buffer->after.size && found >= 0 && idle->items[found].address == buffer->address)
            vec_release(&buffer->pieces);
        else
            bundle->buffers.items[kept++] = *buffer;
    }
    bundle->buffers.len = kept;
}

// Without a writer, only finds the checksum.
static bool copy_again(struct extent extent, char *chunk, cu_stream stream, struct bundle_writer *writer,
                       uint64_t *checksum) {
    XXH3_state_t *state = XXH3_createState();
    XXH3_64bits_reset(state);
    bool read = true;
    for (uint64_t done = 0, size; read && done < extent.size; done += size) {
        size = chunk_size(extent, done);
        read = read_chunk(chunk, extent.address + done, size, stream);
        if (writer)
            writer_add(writer, chunk, size);
        else
            XXH3_64bits_update(state, chunk, size);
    }
    *checksum = XXH3_64bits_digest(state);
    XXH3_freeState(state);
    return read;
}

bool snapshot_after(struct bundle *bundle, struct bundle_writer *writer, cu_stream stream) {
    char *chunk = xmalloc(CHUNK);
    bool read = true;
    for (size_t i = 0; read && !writer->failure && i < bundle->buffers.len; i++) {
        struct bundle_buffer *buffer = &bundle->buffers.items[i];
        struct extent extent = {buffer->address, buffer->size};
        uint64_t checksum;
        read = copy_again(extent, chunk, stream, NULL, &checksum);
        if (read && checksum != buffer->pieces.items[0].bytes.checksum) {
            read = copy_again(extent, chunk, stream, writer, &checksum);
            struct blob after = writer_end_blob(writer);
            buffer->after = read ? after : buffer->after;
        }
    }
    if (!read)
        vec_push(&bundle->gaps, "its outputs could not be read");
    free(chunk);
    return read;
}
