add_library(tidemark_store STATIC
    block_tracker.cpp
    catalog_indexer.cpp
    checkpoint.cpp
    chunk_reader.cpp
    details.cpp
    gap_log.cpp
    id_map.cpp
    live_set.cpp
    memory_indexer.cpp
    metric_sums.cpp
    records.cpp
    scan_indexer.cpp
    spill_area.cpp
    stack_indexer.cpp
    store.cpp
    timeline_indexer.cpp
    top_blocks.cpp)
target_link_libraries(tidemark_store PUBLIC tidemark_server_base PRIVATE tidemark_files tidemark_text)
