#include "common/toolchain/cubin_file.h"

#include "common/base/old_glibc.h"
#include "common/base/str.h"

enum { FORMAT_SIZED = 4, SYMBOL_IS_ENTRY = 0x10 };

static bool lies_within(const struct cubin_file *file, uint64_t offset, uint64_t size) {
    return offset <= file->size && size <= file->size - offset;
}

bool cubin_copy(const struct cubin_file *file, uint64_t offset, void *out, size_t size) {
    return lies_within(file, offset, size) && memcpy(out, file->data + offset, size);
}

bool cubin_open(struct cubin_file *file, const void *data, size_t size) {
    *file = (struct cubin_file){.data = data, .size = size};
    return cubin_copy(file, 0, &file->header, sizeof file->header) &&
           memcmp(file->header.e_ident, ELFMAG, SELFMAG) == 0 &&
           file->header.e_ident[EI_CLASS] == ELFCLASS64 && file->header.e_machine == EM_CUDA;
}

int cubin_capability(const struct cubin_file *file) {
    return (int)(file->header.e_flags >> (file->header.e_ident[EI_ABIVERSION] >= 8 ? 8 : 0) & 0xff);
}

Elf64_Shdr cubin_section_at(const struct cubin_file *file, size_t index) {
    Elf64_Shdr section = {0};
    if (index < file->header.e_shnum)
        cubin_copy(file, file->header.e_shoff + index * sizeof section, &section, sizeof section);
    return section;
}

static const char *string_at(const struct cubin_file *file, size_t table, uint32_t index) {
    uint64_t offset = cubin_section_at(file, table).sh_offset + index;
    return offset < file->size && memchr(file->data + offset, 0, file->size - offset) ? file->data + offset
                                                                                      : "";
}

const char *cubin_section_name(const struct cubin_file *file, Elf64_Shdr section) {
    return string_at(file, file->header.e_shstrndx, section.sh_name);
}

Elf64_Shdr cubin_section(const struct cubin_file *file, const char *prefix, const char *name) {
    for (size_t i = 0; i < file->header.e_shnum; i++) {
        Elf64_Shdr section = cubin_section_at(file, i);
        const char *whole = cubin_section_name(file, section);
        if (str_starts_with(whole, prefix) && str_equal(whole + strlen(prefix), name))
            return section;
    }
    return (Elf64_Shdr){0};
}

const char *cubin_section_bytes(const struct cubin_file *file, Elf64_Shdr section) {
    return lies_within(file, section.sh_offset, section.sh_size) ? file->data + section.sh_offset : NULL;
}

const char *cubin_symbol(const struct cubin_file *file, Elf64_Shdr table, size_t index, Elf64_Sym *symbol) {
    if (index >= table.sh_size / sizeof *symbol ||
        !cubin_copy(file, table.sh_offset + index * sizeof *symbol, symbol, sizeof *symbol))
        return NULL;
    return string_at(file, table.sh_link, symbol->st_name);
}

bool cubin_symbol_is_kernel(const Elf64_Sym *symbol) {
    return ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && (symbol->st_other & SYMBOL_IS_ENTRY);
}

void cubin_add_ptx(const struct cubin_file *file, struct strbuf *out) {
    Elf64_Shdr section = cubin_section(file, ".nv_debug_ptx_txt", "");
    const char *lines = cubin_section_bytes(file, section);
    for (size_t i = 0; lines && i < section.sh_size; i++)
        strbuf_add_char(out, lines[i] ? lines[i] : '\n');
}

bool cubin_next_info(const struct cubin_file *file, Elf64_Shdr section, struct cubin_info *info) {
    struct {
        uint8_t format, attribute;
        uint16_t size_or_value;
    } record;
    uint64_t at = section.sh_offset + info->next;
    if (info->next >= section.sh_size || !cubin_copy(file, at, &record, sizeof record))
        return false;
    *info = (struct cubin_info){.next = info->next + sizeof record, .attribute = record.attribute};
    if (record.format != FORMAT_SIZED) {
        info->words[0] = record.size_or_value;
        return true;
    }
    size_t size = record.size_or_value;
    cubin_copy(file, at + sizeof record, info->words, size < sizeof info->words ? size : sizeof info->words);
    info->next += size;
    return true;
}
