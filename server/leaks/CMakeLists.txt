add_library(tidemark_leaks STATIC
    gpu_driver.cpp holder_tree.cpp leaks.cpp python_lines.cpp runtime.cpp scanned_groups.cpp
    suppressions.cpp)
target_link_libraries(tidemark_leaks PUBLIC tidemark_query PRIVATE tidemark_text)
