#pragma once

// Reports each of SQLite's allocations to Tidemark, in the pool "sqlite". Call it before SQLite is
// first used.
void recordSqliteMemory();
