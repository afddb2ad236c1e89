add_library(tidemark_query STATIC
    blocks.cpp
    curve_painter.cpp
    curves.cpp
    decode_plan.cpp
    event_stream.cpp
    holders.cpp
    lane_packer.cpp
    lifetimes.cpp
    overview.cpp
    replay.cpp
    scan_all.cpp
    scan_blocks.cpp
    spans.cpp
    stages.cpp)
target_link_libraries(tidemark_query PUBLIC tidemark_store)
