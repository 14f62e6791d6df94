#include "worker/libc/symbols.h"

#include "worker/libc/text.h"

#define VERSION_HIDDEN 0x8000

void *symbols_system_call;

struct tables {
    const Elf64_Sym *symbols;
    const char *names;
    const Elf64_Half *versions;
    const uint32_t *gnu_hash, *old_hash;
};

static struct tables tables_of(const struct link_map *object) {
    struct tables tables = {0};
    for (const Elf64_Dyn *entry = object->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
        /* The loader has made these absolute, unless the section is read-only. */
        Elf64_Addr address = entry->d_un.d_ptr;
        const void *table = (void *)(address < object->l_addr ? address + object->l_addr : address);
        if (entry->d_tag == DT_SYMTAB)
            tables.symbols = table;
        else if (entry->d_tag == DT_STRTAB)
            tables.names = table;
        else if (entry->d_tag == DT_VERSYM)
            tables.versions = table;
        else if (entry->d_tag == DT_GNU_HASH)
            tables.gnu_hash = table;
        else if (entry->d_tag == DT_HASH)
            tables.old_hash = table;
    }
    return tables;
}

/* The default version wins. One that is kept only for old programs, such as __xstat, is better than none. */
static const Elf64_Sym *better(const struct tables *tables, uint32_t index, const char *name,
                               const Elf64_Sym *best) {
    const Elf64_Sym *symbol = &tables->symbols[index];
    if (symbol->st_shndx == SHN_UNDEF || ELF64_ST_BIND(symbol->st_info) == STB_LOCAL ||
        !same_text(tables->names + symbol->st_name, name))
        return best;
    return best && tables->versions && tables->versions[index] & VERSION_HIDDEN ? best : symbol;
}

/* The table is four numbers, a Bloom filter, the buckets, and a hash for each symbol from the first hashed
 * one on. A hash's low bit marks the last symbol of its bucket. */
static const Elf64_Sym *find_by_gnu_hash(const struct tables *tables, const char *name) {
    uint32_t hash = 5381;
    for (const char *at = name; *at; at++)
        hash = hash * 33 + (unsigned char)*at;
    uint32_t bucket_count = tables->gnu_hash[0], first = tables->gnu_hash[1];
    const uint32_t *buckets = tables->gnu_hash + 4 + 2 * (size_t)tables->gnu_hash[2];
    const uint32_t *hashes = buckets + bucket_count;

    const Elf64_Sym *best = NULL;
    for (uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0; index; index++) {
        if ((hashes[index - first] | 1) == (hash | 1))
            best = better(tables, index, name, best);
        if (hashes[index - first] & 1)
            break;
    }
    return best;
}

static void *find_in(const struct link_map *object, const char *name) {
    struct tables tables = tables_of(object);
    const Elf64_Sym *symbol = NULL;
    if (!tables.symbols || !tables.names)
        return NULL;
    if (tables.gnu_hash)
        symbol = find_by_gnu_hash(&tables, name);
    else /* few libraries have only the old table, whose second number counts the symbols */
        for (uint32_t index = 1; tables.old_hash && index < tables.old_hash[1]; index++)
            symbol = better(&tables, index, name, symbol);
    if (!symbol)
        return NULL;
    void *address = (void *)(object->l_addr + symbol->st_value);
    return ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC ? ((void *(*)(void))address)() : address;
}

/* The list is in the order in which the loader searches. Its part up to libc never changes. */
static void *find_from(const struct link_map *object, const char *name) {
    void *address = NULL;
    for (; object && !address; object = object->l_next)
        address = find_in(object, name);
    return address;
}

static const struct link_map *own_object(void) {
    const struct link_map *object = _r_debug.r_map;
    while (object->l_next && object->l_ld != _DYNAMIC)
        object = object->l_next;
    return object;
}

void *symbols_next(const char *name) {
    return find_from(own_object()->l_next, name);
}

const struct link_map *symbols_libc(void) {
    const struct link_map *object = own_object();
    while (object && !has_suffix(object->l_name, length_of(object->l_name), "libc.so.6"))
        object = object->l_next;
    return object;
}

void *symbols_in_libc(const char *name) {
    const struct link_map *libc = symbols_libc();
    return libc ? find_in(libc, name) : NULL;
}

bool symbols_exist(const char *name) {
    return find_from(_r_debug.r_map, name) != NULL;
}

const char *symbols_own_path(void) {
    return own_object()->l_name;
}
