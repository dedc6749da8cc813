// The figures that a cubin's .nv.info sections give for each kernel.
#include "common/toolchain/cubin_file.h"
#include "irdump/stages/resources.h"

enum { RESERVED_SHARED_BYTES = 1024 };
enum { INFO_MAX_THREADS = 0x05, INFO_REQUIRED_THREADS = 0x10, INFO_FRAME_SIZE = 0x11, INFO_REGISTERS = 0x2f };

static int as_figure(uint64_t value) {
    return value <= INT32_MAX ? (int)value : -1;
}

static void read_info(const struct cubin_file *file, Elf64_Shdr section, uint32_t symbol,
                      struct kernel *kernel) {
    for (struct cubin_info info = {0}; cubin_next_info(file, section, &info);) {
        const uint32_t *words = info.words;
        if (info.attribute == INFO_REGISTERS && words[0] == symbol)
            kernel->registers = as_figure(words[1]);
        else if (info.attribute == INFO_FRAME_SIZE && words[0] == symbol)
            kernel->stack_bytes = as_figure(words[1]);
        else if (info.attribute == INFO_MAX_THREADS || info.attribute == INFO_REQUIRED_THREADS)
            kernel->block_size = as_figure((uint64_t)words[0] * words[1] * words[2]);
    }
}

static struct kernel read_kernel(const struct cubin_file *file, const char *name, uint32_t symbol) {
    struct kernel kernel = {name, -1, as_figure(cubin_section(file, ".nv.shared.", name).sh_size), -1, -1,
                            -1,   -1};
    // From sm_90 on the section starts with the driver's share, which ptxas does not count.
    if (cubin_capability(file) >= 90 && kernel.shared_bytes >= RESERVED_SHARED_BYTES)
        kernel.shared_bytes -= RESERVED_SHARED_BYTES;
    read_info(file, cubin_section(file, ".nv.info", ""), symbol, &kernel);
    read_info(file, cubin_section(file, ".nv.info.", name), symbol, &kernel);
    return kernel;
}

bool cubin_read(struct dump *dump, struct target *target, const struct strbuf *cubin) {
    struct cubin_file file;
    if (!cubin_open(&file, cubin->data, cubin->len))
        return false;
    target->arch = dump_string(dump, "sm_%d", cubin_capability(&file));
    Elf64_Shdr table = cubin_section(&file, ".symtab", "");
    Elf64_Sym symbol;
    const char *name;
    for (uint32_t i = 0; (name = cubin_symbol(&file, table, i, &symbol)); i++)
        if (cubin_symbol_is_kernel(&symbol))
            vec_push(&target->kernels, read_kernel(&file, dump_string(dump, "%s", name), i));
    return table.sh_size > 0 && cubin_section_bytes(&file, table);
}
