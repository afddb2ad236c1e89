find_package(simdjson REQUIRED)
pkg_check_modules(IMPORT_LIBRARIES REQUIRED IMPORTED_TARGET libelf sqlite3 zlib)

add_library(tidemark_import STATIC
    builder/builder_state.cpp
    builder/capture_builder.cpp
    builder/capture_sink.cpp
    builder/stack_table.cpp
    builder/sums_as_blocks.cpp
    formats/decoration.cpp
    formats/events_csv.cpp
    formats/heaptrack.cpp
    formats/jemalloc_profile.cpp
    formats/jsonl.cpp
    formats/mapped_code.cpp
    formats/massif.cpp
    formats/massif_file.cpp
    formats/memscope.cpp
    formats/memscope_reserve.cpp
    formats/memscope_rows.cpp
    formats/record_fields.cpp
    formats/record_names.cpp
    formats/record_reader.cpp
    formats/rmm_log.cpp
    formats/timeline_csv.cpp
    formats/torch_snapshot.cpp
    formats/torch_snapshot_file.cpp
    formats/torch_timeline.cpp
    formats/torch_trace.cpp
    formats/torch_trace_file.cpp
    formats/torch_trace_pool.cpp
    import.cpp
    syntax/csv.cpp
    syntax/decoders.cpp
    syntax/input.cpp
    syntax/json.cpp
    syntax/pickle.cpp
    syntax/sqlite.cpp
    syntax/table.cpp
    syntax/tree.cpp
    syntax/words.cpp)
target_link_libraries(tidemark_import
    PUBLIC tidemark_files
    PRIVATE tidemark_collector tidemark_symbols simdjson::simdjson PkgConfig::IMPORT_LIBRARIES)
