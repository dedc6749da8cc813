#include "irdump/built/containers.h"

#include <ar.h>
#include <stdio.h>
#include <stdlib.h>
#include <zip.h>

#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "common/toolchain/cubin_file.h"
#include "common/toolchain/fatbin.h"
#include "irdump/text/scan.h"

#define THIN_ARCHIVE_MAGIC "!<thin>\n"
#define ZIP_MAGIC "PK\3\4"

// cuobjdump unpacks all that it is given into memory, at some twenty times the size.
enum { BATCH_BYTES = 2 << 20, DEEPEST_NESTING = 4 };

// With the version and the header's size, so that a search seldom finds it by chance.
static const char fatbin_magic[8] = FATBIN_MAGIC "\1\0\20";

struct member {
    const char *name, *data;
    size_t size;
    const char *path; // NULL inside an archive
    int depth;
};

static bool search(const struct member *member, const struct code_finder *finder, struct error *error);

static bool is_fatbin(const char *bytes, size_t size) {
    return size >= FATBIN_HEADER_BYTES && memcmp(bytes, fatbin_magic, sizeof fatbin_magic) == 0;
}

bool container_is_one(const char *bytes, size_t size) {
    return is_fatbin(bytes, size) || bytes_start_with(bytes, size, ELFMAG) ||
           bytes_start_with(bytes, size, ARMAG) || bytes_start_with(bytes, size, THIN_ARCHIVE_MAGIC) ||
           bytes_start_with(bytes, size, ZIP_MAGIC);
}

bool container_is_cubin(const char *bytes, size_t size) {
    struct cubin_file cubin;
    return cubin_open(&cubin, bytes, size);
}

static bool report_damage(const struct member *member, struct error *error) {
    return error_set(error, "%s is damaged or cut short", member->name);
}

// 0 unless a whole one starts here.
static size_t whole_fatbin_size(const char *bytes, size_t room) {
    size_t size = is_fatbin(bytes, room) ? fatbin_size(bytes) : 0;
    return size >= FATBIN_HEADER_BYTES && size <= room ? size : 0;
}

// Fat binaries follow each other, with or without padding.
static bool search_fatbins(const struct member *member, const char *at, const char *end,
                           const struct code_finder *finder, struct error *error) {
    while ((at = memmem(at, (size_t)(end - at), fatbin_magic, sizeof fatbin_magic))) {
        size_t batch = 0;
        for (size_t size;
             batch < BATCH_BYTES && (size = whole_fatbin_size(at + batch, (size_t)(end - at) - batch));)
            batch += size;
        if (!batch)
            return report_damage(member, error);
        if (!finder->found(finder->context, member->name, CODE_FATBINS, at, batch, error))
            return false;
        at += batch;
    }
    return true;
}

// A cubin ends with its tables of sections and segments. 0 unless a whole one starts here.
static size_t whole_cubin_size(const char *bytes, size_t room) {
    struct cubin_file cubin;
    if (!cubin_open(&cubin, bytes, room) || cubin.header.e_shoff > room || cubin.header.e_phoff > room)
        return 0;
    size_t sections = cubin.header.e_shoff + cubin.header.e_shnum * sizeof(Elf64_Shdr);
    size_t segments = cubin.header.e_phoff + cubin.header.e_phnum * sizeof(Elf64_Phdr);
    size_t size = sections > segments ? sections : segments;
    return size <= room && cubin.header.e_shnum ? size : 0;
}

// Code for the driver API, such as TileLang's, lies among a program's data.
static bool search_data(const struct member *member, const struct code_finder *finder, struct error *error) {
    const char *end = member->data + member->size, *fatbin = member->data, *cubin = member->data;
    for (const char *at = member->data + 1; at < end;) {
        if (fatbin < at && !(fatbin = memmem(at, (size_t)(end - at), fatbin_magic, sizeof fatbin_magic)))
            fatbin = end;
        if (cubin < at && !(cubin = memmem(at, (size_t)(end - at), ELFMAG, SELFMAG)))
            cubin = end;
        at = fatbin < cubin ? fatbin : cubin;
        size_t size = (at == fatbin ? whole_fatbin_size : whole_cubin_size)(at, (size_t)(end - at));
        if (size && !finder->found(finder->context, member->name, at == fatbin ? CODE_FATBINS : CODE_CUBIN,
                                   at, size, error))
            return false;
        at += size ? size : at < end;
    }
    return true;
}

static bool search_elf(const struct member *member, const struct code_finder *finder, struct error *error) {
    struct cubin_file elf;
    if (cubin_open(&elf, member->data, member->size))
        return finder->found(finder->context, member->name, CODE_CUBIN, member->data, member->size, error);
    Elf64_Shdr last;
    if (elf.header.e_ident[EI_CLASS] == ELFCLASS64 && elf.header.e_shnum &&
        !cubin_copy(&elf, elf.header.e_shoff + (elf.header.e_shnum - 1U) * sizeof last, &last, sizeof last))
        return report_damage(member, error);
    // As in cuobjdump, linked code comes before relocatable code.
    Elf64_Shdr section = cubin_section(&elf, ".nv_fatbin", "");
    section = section.sh_size ? section : cubin_section(&elf, "__nv_relfatbin", "");
    const char *bytes = cubin_section_bytes(&elf, section);
    if (section.sh_size)
        return bytes ? search_fatbins(member, bytes, bytes + section.sh_size, finder, error)
                     : report_damage(member, error);
    return search_data(member, finder, error);
}

static bool search_file(const char *path, const char *name, int depth, const struct code_finder *finder,
                        struct error *error) {
    struct mapped_file map;
    if (!file_map(path, &map, error))
        return false;
    bool ok = search(&(struct member){name, map.data, map.size, path, depth}, finder, error);
    file_unmap(&map);
    return ok;
}

// A long name is "/OFFSET", into the member "//". The caller frees the result.
static char *name_in_archive(const struct ar_hdr *header, const struct member *names) {
    char *name = xmemdup(header->ar_name, sizeof header->ar_name);
    int offset = *name == '/' ? scan_number(name + 1) : -1;
    if (offset >= 0 && (size_t)offset < names->size) {
        const char *start = names->data + offset, *end = memchr(start, '\n', names->size - (size_t)offset);
        free(name);
        name = xmemdup(start, end ? (size_t)(end - start) : 0);
    }
    char *slash = strrchr(name, '/');
    *(slash ? slash : strchrnul(name, ' ')) = '\0';
    return name;
}

static bool search_in_archive(const struct member *archive, const char *name, struct member inner,
                              const struct code_finder *finder, struct error *error) {
    char *full = xformat("%s(%s)", archive->name, name),
         *dir = path_dirname(archive->path ? archive->path : "");
    char *path = path_join(dir, name);
    inner.name = full;
    bool ok =
        inner.data ? search(&inner, finder, error) : search_file(path, full, inner.depth, finder, error);
    free(path);
    free(dir);
    free(full);
    return ok;
}

// A thin archive only names its members' files.
static bool search_archive(const struct member *archive, const struct code_finder *finder,
                           struct error *error) {
    bool is_thin = bytes_start_with(archive->data, archive->size, THIN_ARCHIVE_MAGIC), ok = true;
    struct member names = {0};
    struct ar_hdr header;
    for (size_t at = SARMAG; ok && at < archive->size;) {
        if (archive->size - at < sizeof header)
            return report_damage(archive, error);
        memcpy(&header, archive->data + at, sizeof header);
        at += sizeof header;
        header.ar_fmag[0] = '\0'; // it follows the size
        bool is_index = header.ar_name[0] == '/' && !char_is_digit(header.ar_name[1]);
        struct member inner = {.depth = archive->depth + 1};
        if (is_index || !is_thin)
            inner = (struct member){NULL, archive->data + at, strtoull(header.ar_size, NULL, 10), NULL,
                                    inner.depth};
        if (inner.size > archive->size - at)
            return report_damage(archive, error);
        at += inner.size + inner.size % 2;
        names = is_index && header.ar_name[1] == '/' ? inner : names;
        char *name = name_in_archive(&header, &names);
        ok = is_index || search_in_archive(archive, name, inner, finder, error);
        free(name);
    }
    return ok;
}

// Writes a member to `path` if it starts as a container does. Libraries can be too large for memory.
static bool unzip_member(zip_t *zip, zip_uint64_t index, const char *path, bool *is_written,
                         struct error *error) {
    char buffer[1 << 16];
    zip_file_t *member = zip_fopen_index(zip, index, 0);
    if (!member)
        return error_set(error, "%s", zip_strerror(zip));
    zip_int64_t got = zip_fread(member, buffer, FATBIN_HEADER_BYTES);
    *is_written = got > 0 && (container_is_one(buffer, (size_t)got) ||
                              path_has_extension(zip_get_name(zip, index, 0), ".ptx"));
    FILE *out = *is_written ? fopen(path, "wbe") : NULL;
    while (out && got > 0 && fwrite(buffer, (size_t)got, 1, out) == 1)
        got = zip_fread(member, buffer, sizeof buffer);
    bool ok = !*is_written || (out && fclose(out) == 0 && got <= 0) ||
              error_set_errno(error, "cannot write %s", path);
    if (got < 0)
        ok = error_set(error, "%s", zip_file_strerror(member));
    zip_fclose(member);
    return ok;
}

static bool search_zip(const struct member *wheel, const struct code_finder *finder, struct error *error) {
    zip_t *zip = zip_open(wheel->path, ZIP_RDONLY, NULL);
    char *dir = zip ? dir_make_temp("irdump", error) : NULL, *path = dir ? path_join(dir, "member") : NULL;
    bool ok = zip ? dir != NULL : report_damage(wheel, error);
    if (dir)
        process_remove_at_exit(dir);
    for (zip_int64_t i = 0; ok && i < zip_get_num_entries(zip, 0); i++) {
        const char *name = zip_get_name(zip, (zip_uint64_t)i, 0);
        bool is_written = false;
        ok = unzip_member(zip, (zip_uint64_t)i, path, &is_written, error) ||
             error_prefix(error, "cannot read %s in %s", name, wheel->name);
        ok = ok && (!is_written || search_file(path, name, wheel->depth + 1, finder, error));
    }
    if (zip)
        zip_discard(zip);
    if (dir)
        dir_remove_tree(dir);
    free(path);
    free(dir);
    return ok;
}

static bool search(const struct member *member, const struct code_finder *finder, struct error *error) {
    if (member->depth > DEEPEST_NESTING)
        return error_set(error, "%s lies more than %d archives deep", member->name, DEEPEST_NESTING);
    if (!container_is_one(member->data, member->size))
        return (member->depth && !path_has_extension(member->name, ".ptx")) ||
               finder->found(finder->context, member->name, CODE_PTX, member->data, member->size, error);
    if (is_fatbin(member->data, member->size))
        return search_fatbins(member, member->data, member->data + member->size, finder, error);
    if (bytes_start_with(member->data, member->size, ZIP_MAGIC))
        return !member->path || search_zip(member, finder, error);
    return *member->data == '!' ? search_archive(member, finder, error) : search_elf(member, finder, error);
}

bool container_search(const char *path, const char *name, const struct code_finder *finder,
                      struct error *error) {
    return search_file(path, name, 0, finder, error);
}
