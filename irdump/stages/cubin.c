// The figures that a cubin's .nv.info sections give for each kernel.
#include <string.h>

#include "common/toolchain/cubin_file.h"
#include "irdump/stages/resources.h"

enum { RESERVED_SHARED_BYTES = 1024 };
enum {
    INFO_MAX_THREADS = 0x05,
    INFO_REQUIRED_THREADS = 0x10,
    INFO_FRAME_SIZE = 0x11,
    INFO_REGISTER_LIMIT = 0x1b,
    INFO_REGISTERS = 0x2f,
    INFO_TOOLKIT = 0x37,
    INFO_ANNOTATIONS = 0x55,
};
enum { ANNOTATION_SPILL = 1, FIRST_TOOLKIT_THAT_ANNOTATES = 129, COMPAT_FOR_ONE_CHIP = 9 };
enum {
    OLD_ABI = 7,
    OLD_FLAG_ONE_CHIP = 0x800,
    NEW_ABI = 8,
    NEW_OS_ABI = 0x41,
    NEW_FLAG_ONE_CHIP = 8,
    NEW_FLAGS = 0x6000004
};

static int as_figure(uint64_t value) {
    return value <= INT32_MAX ? (int)value : -1;
}

// Counts as ptxas does: the bytes that each marked instruction moves. An instruction has its operation in
// its low 12 bits, and its width in bits 73 to 75.
static void count_spills(const struct cubin_file *file, uint64_t first, uint64_t end, struct kernel *kernel) {
    enum { STORE_LOCAL = 0x387, LOAD_LOCAL = 0x983 };
    static const int widths[] = {1, 1, 2, 2, 4, 8, 16, 16};
    Elf64_Shdr code = cubin_section(file, ".text.", kernel->name);
    uint32_t annotation[2];
    uint64_t words[2];
    for (uint64_t at = first; at < end && cubin_copy(file, at, annotation, sizeof annotation);
         at += sizeof annotation) {
        if (annotation[0] != ANNOTATION_SPILL ||
            !cubin_copy(file, code.sh_offset + annotation[1], words, sizeof words))
            continue;
        kernel->spill_store_bytes += (words[0] & 0xfff) == STORE_LOCAL ? widths[words[1] >> 9 & 7] : 0;
        kernel->spill_load_bytes += (words[0] & 0xfff) == LOAD_LOCAL ? widths[words[1] >> 9 & 7] : 0;
    }
}

// Returns whether the toolkit marks spills.
static bool read_info(const struct cubin_file *file, Elf64_Shdr section, uint32_t symbol,
                      struct kernel *kernel) {
    bool marks_spills = false;
    uint64_t start = 0;
    for (struct cubin_info info = {0}; cubin_next_info(file, section, &info); start = info.next) {
        const uint32_t *words = info.words;
        if (info.attribute == INFO_REGISTERS && words[0] == symbol)
            kernel->registers = as_figure(words[1]);
        else if (info.attribute == INFO_FRAME_SIZE && words[0] == symbol)
            kernel->stack_bytes = as_figure(words[1]);
        else if (info.attribute == INFO_MAX_THREADS || info.attribute == INFO_REQUIRED_THREADS)
            kernel->block_size = as_figure((uint64_t)words[0] * words[1] * words[2]);
        else if (info.attribute == INFO_TOOLKIT)
            marks_spills = words[0] >= FIRST_TOOLKIT_THAT_ANNOTATES;
        else if (info.attribute == INFO_ANNOTATIONS)
            count_spills(file, section.sh_offset + start + sizeof(uint32_t), section.sh_offset + info.next,
                         kernel);
    }
    return marks_spills;
}

static struct kernel read_kernel(const struct cubin_file *file, const char *name, uint32_t symbol) {
    struct kernel kernel = kernel_named(name);
    kernel.shared_bytes = as_figure(cubin_section(file, ".nv.shared.", name).sh_size);
    // From sm_90 on the section starts with the driver's share, which ptxas does not count.
    if (cubin_capability(file) >= 90 && kernel.shared_bytes >= RESERVED_SHARED_BYTES) {
        kernel.reserved_shared_bytes = RESERVED_SHARED_BYTES;
        kernel.shared_bytes -= RESERVED_SHARED_BYTES;
    }
    kernel.spill_store_bytes = kernel.spill_load_bytes = 0;
    // Some cubins have the count of registers only here.
    kernel.registers = (int)(cubin_section(file, ".text.", name).sh_info >> 24);
    read_info(file, cubin_section(file, ".nv.info", ""), symbol, &kernel);
    bool marks_spills = read_info(file, cubin_section(file, ".nv.info.", name), symbol, &kernel);
    if (!marks_spills && kernel.stack_bytes && !kernel_spills(&kernel))
        kernel.spill_store_bytes = kernel.spill_load_bytes = -1;
    return kernel;
}

// -1 when the section lacks it.
static int find_info(const struct cubin_file *file, Elf64_Shdr section, int attribute) {
    for (struct cubin_info info = {0}; cubin_next_info(file, section, &info);)
        if (info.attribute == attribute)
            return as_figure(info.words[0]);
    return -1;
}

static bool is_for_one_chip(const struct cubin_file *file) {
    if (file->header.e_ident[EI_ABIVERSION] < NEW_ABI)
        return file->header.e_flags & OLD_FLAG_ONE_CHIP;
    return file->header.e_flags & NEW_FLAG_ONE_CHIP ||
           find_info(file, cubin_section(file, ".nv.compat", ""), COMPAT_FOR_ONE_CHIP) == 1;
}

bool cubin_read(struct dump *dump, struct target *target, const char *bytes, size_t size) {
    struct cubin_file file;
    if (!cubin_open(&file, bytes, size))
        return false;
    target->arch = dump_string(dump, "sm_%d%s", cubin_capability(&file), is_for_one_chip(&file) ? "a" : "");
    Elf64_Shdr table = cubin_section(&file, ".symtab", "");
    Elf64_Sym symbol;
    const char *name;
    for (uint32_t i = 0; (name = cubin_symbol(&file, table, i, &symbol)); i++)
        if (cubin_symbol_is_kernel(&symbol) && symbol.st_shndx != SHN_UNDEF)
            vec_push(&target->kernels, read_kernel(&file, arena_copy(&dump->arena, name, strlen(name)), i));
    return table.sh_size > 0 && cubin_section_bytes(&file, table);
}

int cubin_register_limit(const char *bytes, size_t size, const char *name) {
    struct cubin_file file;
    return cubin_open(&file, bytes, size)
               ? find_info(&file, cubin_section(&file, ".nv.info.", name), INFO_REGISTER_LIMIT)
               : -1;
}

static bool renew_header(const struct cubin_file *file, char *bytes) {
    Elf64_Ehdr header = file->header;
    if (header.e_ident[EI_ABIVERSION] != OLD_ABI)
        return false;
    header.e_ident[EI_OSABI] = NEW_OS_ABI;
    header.e_ident[EI_ABIVERSION] = NEW_ABI;
    header.e_version = EV_CURRENT;
    header.e_flags =
        NEW_FLAGS | (uint32_t)cubin_capability(file) << 8 | (is_for_one_chip(file) ? NEW_FLAG_ONE_CHIP : 0);
    return memcpy(bytes, &header, sizeof header);
}

// The count is a record's last word.
static bool lower_full_counts(const struct cubin_file *file, char *bytes) {
    enum { ALL_REGISTERS = 255 };
    Elf64_Shdr section = cubin_section(file, ".nv.info", "");
    bool changed = false;
    for (struct cubin_info info = {0}; cubin_next_info(file, section, &info);) {
        uint64_t at = section.sh_offset + info.next - sizeof(uint32_t);
        if (info.attribute == INFO_REGISTERS && info.words[1] == ALL_REGISTERS && at < file->size) {
            bytes[at]--;
            changed = true;
        }
    }
    return changed;
}

bool cubin_suit_nvdisasm(struct strbuf *cubin) {
    struct cubin_file file;
    if (!cubin_open(&file, cubin->data, cubin->len))
        return false;
    bool lowered = lower_full_counts(&file, cubin->data);
    return renew_header(&file, cubin->data) || lowered;
}
