pkg_check_modules(LIBDW REQUIRED IMPORTED_TARGET libdw zlib)

add_library(tidemark_symbols STATIC
    binary.cpp
    binary_cache.cpp
    debug_info.cpp
    dwarf_entries.cpp
    elf_file.cpp
    locate.cpp
    names.cpp
    symbol_chunks.cpp
    symbol_feed.cpp
    symbol_table.cpp
    symbol_worker.cpp
    symbolizer.cpp)
target_link_libraries(tidemark_symbols PUBLIC tidemark_server_base PRIVATE PkgConfig::LIBDW)
