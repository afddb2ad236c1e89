find_package(SQLite3 REQUIRED)
find_package(ZLIB REQUIRED)

add_library(tidemark_export STATIC
    chrome.cpp
    csv_tables.cpp
    database.cpp
    earlier_export.cpp
    export.cpp
    fields.cpp
    folded.cpp
    json_text.cpp
    jsonl.cpp
    jsonl_checkpoint.cpp
    jsonl_scans.cpp
    output.cpp
    pprof.cpp
    rows.cpp
    sqlite_tables.cpp
    stack_weights.cpp
    trace_events.cpp
    walk.cpp)
target_link_libraries(tidemark_export
    PUBLIC tidemark_query
    PRIVATE tidemark_caveats tidemark_findings tidemark_session tidemark_text SQLite::SQLite3 ZLIB::ZLIB)
target_compile_definitions(tidemark_export PRIVATE ZLIB_CONST)
