# Static, so that the client can hide it from an app that has a zstd of its own.
find_library(TIDEMARK_ZSTD_ARCHIVE libzstd.a REQUIRED)

add_library(tidemark_protocol STATIC
    chunk.cpp
    handshake.cpp
    heap_scan.cpp
    last_chunk.cpp
    ledger.cpp
    memory_decoder.cpp
    memory_encoder.cpp
    outline.cpp
    records.cpp
    tables.cpp
    tally.cpp)
tidemark_expose_headers(tidemark_protocol PUBLIC protocol)
target_compile_definitions(tidemark_protocol PUBLIC XXH_INLINE_ALL)
target_link_libraries(tidemark_protocol PRIVATE ${TIDEMARK_ZSTD_ARCHIVE})
