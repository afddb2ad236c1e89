#include "sqlite_hooks.hpp"

#include <sqlite3.h>
#include <tidemark/tidemark.hpp>

namespace {

sqlite3_mem_methods backing;

void* sqliteMalloc(int size) {
    void* const block = backing.xMalloc(size);
    if (block != nullptr) TIDEMARK_ALLOC_IN("sqlite", block, backing.xSize(block));
    return block;
}

void sqliteFree(void* block) {
    TIDEMARK_FREE_IN("sqlite", block);
    backing.xFree(block);
}

void* sqliteRealloc(void* block, int size) {
    // The free comes first: once the block has moved, another thread may be given its address.
    TIDEMARK_FREE_IN("sqlite", block);
    void* const moved = backing.xRealloc(block, size);
    void* const current = moved != nullptr ? moved : block;
    TIDEMARK_ALLOC_IN("sqlite", current, backing.xSize(current));
    return moved;
}

}  // namespace

void recordSqliteMemory() {
    sqlite3_config(SQLITE_CONFIG_GETMALLOC, &backing);
    sqlite3_mem_methods hooks = backing;
    hooks.xMalloc = sqliteMalloc;
    hooks.xFree = sqliteFree;
    hooks.xRealloc = sqliteRealloc;
    sqlite3_config(SQLITE_CONFIG_MALLOC, &hooks);
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 1);
}
