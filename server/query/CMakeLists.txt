add_library(tidemark_query STATIC
    blocks.cpp
    curve_painter.cpp
    curves.cpp
    decode_plan.cpp
    holders.cpp
    lane_packer.cpp
    lifetimes.cpp
    overview.cpp
    replay.cpp
    spans.cpp
    stages.cpp)
target_link_libraries(tidemark_query PUBLIC tidemark_store)
