// The sections and symbols of a cubin, which is an ELF file. Nothing is read outside the given bytes.
#pragma once

#include <elf.h>

#include "common/base/strbuf.h"

struct cubin_file {
    const char *data;
    size_t size;
    Elf64_Ehdr header;
};

// False if the bytes are no cubin. They must outlive `file`.
bool cubin_open(struct cubin_file *file, const void *data, size_t size);
// 90 for sm_90.
int cubin_capability(const struct cubin_file *file);
// False if the bytes lie outside the file.
bool cubin_copy(const struct cubin_file *file, uint64_t offset, void *out, size_t size);

// These give all zeros for a section that is not there.
Elf64_Shdr cubin_section_at(const struct cubin_file *file, size_t index);
// The section whose name is `prefix` followed by `name`.
Elf64_Shdr cubin_section(const struct cubin_file *file, const char *prefix, const char *name);
const char *cubin_section_name(const struct cubin_file *file, Elf64_Shdr section);
// NULL if they lie outside the file.
const char *cubin_section_bytes(const struct cubin_file *file, Elf64_Shdr section);

// Reads one symbol of `table`, the section ".symtab", and returns its name. NULL after the last.
const char *cubin_symbol(const struct cubin_file *file, Elf64_Shdr table, size_t index, Elf64_Sym *symbol);
bool cubin_symbol_is_kernel(const Elf64_Sym *symbol);

// Adds the PTX that a cubin with line tables holds, as Triton's do.
void cubin_add_ptx(const struct cubin_file *file, struct strbuf *out);

// A .nv.info section holds records of an attribute and a value.
struct cubin_info {
    uint64_t next; // start with 0
    int attribute;
    uint32_t words[3];
};

bool cubin_next_info(const struct cubin_file *file, Elf64_Shdr section, struct cubin_info *info);
