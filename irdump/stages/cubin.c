// A cubin is an ELF file whose .nv.info sections hold records of a format, an attribute and a size or value.
#include <elf.h>

#include "irdump/stages/resources.h"
#include "irdump/text/scan.h"

enum { FORMAT_SIZED = 4, SYMBOL_IS_ENTRY = 0x10, RESERVED_SHARED_BYTES = 1024 };
enum { INFO_MAX_THREADS = 0x05, INFO_REQUIRED_THREADS = 0x10, INFO_FRAME_SIZE = 0x11, INFO_REGISTERS = 0x2f };

struct elf {
    const struct strbuf *file;
    Elf64_Ehdr header;
    int capability;
};

static bool copy_out(const struct elf *elf, uint64_t offset, void *out, size_t size) {
    bool fits = offset <= elf->file->len && size <= elf->file->len - offset;
    if (fits)
        memcpy(out, elf->file->data + offset, size);
    return fits;
}

// All zeros when it lies outside the file.
static Elf64_Shdr section_at(const struct elf *elf, size_t index) {
    Elf64_Shdr section = {0};
    if (index < elf->header.e_shnum)
        copy_out(elf, elf->header.e_shoff + index * sizeof section, &section, sizeof section);
    return section;
}

// The buffer's own NUL ends a string that runs off the file.
static const char *string_at(const struct elf *elf, size_t table, uint32_t index) {
    uint64_t offset = section_at(elf, table).sh_offset + index;
    return offset < elf->file->len ? elf->file->data + offset : "";
}

static Elf64_Shdr find_section(const struct elf *elf, const char *prefix, const char *name) {
    for (size_t i = 0; i < elf->header.e_shnum; i++) {
        Elf64_Shdr section = section_at(elf, i);
        const char *rest = skip_prefix(string_at(elf, elf->header.e_shstrndx, section.sh_name), prefix);
        if (rest && str_equal(rest, name))
            return section;
    }
    return (Elf64_Shdr){0};
}

static int as_figure(uint64_t value) {
    return value <= INT32_MAX ? (int)value : -1;
}

static void read_info(const struct elf *elf, Elf64_Shdr section, uint32_t symbol, struct kernel *kernel) {
    struct {
        uint8_t format, attribute;
        uint16_t size;
    } record;
    for (uint64_t at = 0;
         at < section.sh_size && copy_out(elf, section.sh_offset + at, &record, sizeof record);) {
        at += sizeof record;
        if (record.format != FORMAT_SIZED)
            continue;
        uint32_t words[3] = {0};
        copy_out(elf, section.sh_offset + at, words, record.size < sizeof words ? record.size : sizeof words);
        at += record.size;
        if (record.attribute == INFO_REGISTERS && words[0] == symbol)
            kernel->registers = as_figure(words[1]);
        else if (record.attribute == INFO_FRAME_SIZE && words[0] == symbol)
            kernel->stack_bytes = as_figure(words[1]);
        else if (record.attribute == INFO_MAX_THREADS || record.attribute == INFO_REQUIRED_THREADS)
            kernel->block_size = as_figure((uint64_t)words[0] * words[1] * words[2]);
    }
}

static struct kernel read_kernel(const struct elf *elf, const char *name, uint32_t symbol) {
    struct kernel kernel = {name, -1, as_figure(find_section(elf, ".nv.shared.", name).sh_size), -1, -1,
                            -1,   -1};
    // From sm_90 on the section starts with the driver's share, which ptxas does not count.
    if (elf->capability >= 90 && kernel.shared_bytes >= RESERVED_SHARED_BYTES)
        kernel.shared_bytes -= RESERVED_SHARED_BYTES;
    read_info(elf, find_section(elf, ".nv.info", ""), symbol, &kernel);
    read_info(elf, find_section(elf, ".nv.info.", name), symbol, &kernel);
    return kernel;
}

bool cubin_read(struct dump *dump, struct target *target, const struct strbuf *cubin) {
    struct elf elf = {.file = cubin};
    if (!copy_out(&elf, 0, &elf.header, sizeof elf.header) ||
        memcmp(elf.header.e_ident, ELFMAG, SELFMAG) != 0 || elf.header.e_ident[EI_CLASS] != ELFCLASS64 ||
        elf.header.e_machine != EM_CUDA)
        return false;
    elf.capability = (int)(elf.header.e_flags >> (elf.header.e_ident[EI_ABIVERSION] >= 8 ? 8 : 0) & 0xff);
    target->arch = dump_string(dump, "sm_%d", elf.capability);
    Elf64_Shdr table = find_section(&elf, ".symtab", "");
    Elf64_Sym symbol;
    for (uint32_t i = 0; i < table.sh_size / sizeof symbol; i++) {
        if (!copy_out(&elf, table.sh_offset + i * sizeof symbol, &symbol, sizeof symbol))
            return false;
        if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || !(symbol.st_other & SYMBOL_IS_ENTRY))
            continue;
        const char *name = dump_string(dump, "%s", string_at(&elf, table.sh_link, symbol.st_name));
        vec_push(&target->kernels, read_kernel(&elf, name, i));
    }
    return table.sh_size > 0;
}
