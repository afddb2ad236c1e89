add_library(tidemark_scan STATIC
    block_index.cpp
    dominators.cpp
    holder_drafts.cpp
    holder_tree.cpp
    inherited_blocks.cpp
    large_vector.cpp
    loaded_binaries.cpp
    lost_blocks.cpp
    pointer_search.cpp
    process_memory.cpp
    root_areas.cpp
    heap_snapshot.cpp
    shared_blocks.cpp
    stopped_process.cpp
    unhooked_calls.cpp
    variable_nodes.cpp)
target_link_libraries(tidemark_scan PUBLIC tidemark_files tidemark_pipeline tidemark_variables)
