#include "autodd/testers/local/fingerprint.h"

#include <elf.h>
#include <stdlib.h>
#include <xxhash.h>

#include "common/base/alloc.h"
#include "common/base/lines.h"
#include "common/base/str.h"

// A symbol's number says little, so a relocation goes by its name.
static uint64_t add_relocations(const char *object, const Elf64_Shdr *sections, const Elf64_Shdr *table,
                                uint64_t hash) {
    const Elf64_Shdr *symbols = &sections[table->sh_link];
    const Elf64_Rela *entries = (const Elf64_Rela *)(object + table->sh_offset);
    for (size_t i = 0; i < table->sh_size / sizeof *entries; i++) {
        const Elf64_Sym *symbol =
            (const Elf64_Sym *)(object + symbols->sh_offset) + ELF64_R_SYM(entries[i].r_info);
        const char *name = object + sections[symbols->sh_link].sh_offset + symbol->st_name;
        uint64_t fields[] = {entries[i].r_offset, (uint64_t)entries[i].r_addend, symbol->st_value};
        hash = XXH3_64bits_withSeed(name, strlen(name), XXH3_64bits_withSeed(fields, sizeof fields, hash));
    }
    return hash;
}

// The object is one that the compiler has just written, and so is whole.
uint64_t fingerprint_of_object(const struct strbuf *object) {
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)object->data;
    if (object->len < sizeof *header || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
        header->e_ident[EI_CLASS] != ELFCLASS64 || !header->e_shnum)
        return 0;
    const Elf64_Shdr *sections = (const Elf64_Shdr *)(object->data + header->e_shoff);
    const char *names = object->data + sections[header->e_shstrndx].sh_offset;
    uint64_t hash = 1;
    for (const Elf64_Shdr *section = sections; section < sections + header->e_shnum; section++) {
        const Elf64_Shdr *owner = section->sh_type == SHT_RELA ? &sections[section->sh_info] : section;
        if (str_starts_with(names + owner->sh_name, ".gnu.lto")) // the code is yet to be made
            return 0;
        if (!(owner->sh_flags & SHF_ALLOC) || strstr(names + owner->sh_name, "nv_") ||
            strstr(names + owner->sh_name, ".nvFatBin"))
            continue;
        if (section->sh_type == SHT_RELA)
            hash = add_relocations(object->data, sections, section, hash);
        else
            hash = XXH3_64bits_withSeed(object->data + section->sh_offset,
                                        section->sh_type == SHT_NOBITS ? 0 : section->sh_size,
                                        hash + section->sh_size);
    }
    return hash;
}

uint64_t fingerprint_of_ptx(const struct strbuf *ptx, uint64_t seed) {
    for (struct line rest = {ptx->data, ptx->len}, line; line_next(&rest, &line);) {
        const char *code = line.text + strspn(line.text, " \t");
        if (str_starts_with(code, ".section")) // for debuggers, and last
            break;
        if (!str_starts_with(code, ".loc\t") && !str_starts_with(code, ".loc ") &&
            !str_starts_with(code, ".file") && !str_starts_with(code, "//") && *code != '\n')
            seed = XXH3_64bits_withSeed(line.text, line.len, seed);
    }
    return seed;
}

struct fingerprint_set *fingerprint_set_create(void) {
    struct fingerprint_set *set = xcalloc(1, sizeof *set);
    pthread_mutex_init(&set->lock, NULL);
    return set;
}

void fingerprint_set_free(struct fingerprint_set *set) {
    if (!set)
        return;
    pthread_mutex_destroy(&set->lock);
    number_map_release(&set->members);
    free(set);
}

bool fingerprint_set_has(struct fingerprint_set *set, uint64_t fingerprint) {
    pthread_mutex_lock(&set->lock);
    bool has = fingerprint && number_map_get(&set->members, fingerprint);
    pthread_mutex_unlock(&set->lock);
    return has;
}

void fingerprint_set_add(struct fingerprint_set *set, uint64_t fingerprint) {
    pthread_mutex_lock(&set->lock);
    number_map_put(&set->members, fingerprint, 1);
    pthread_mutex_unlock(&set->lock);
}
