add_library(tidemark_compare STATIC combined.cpp difference.cpp job.cpp outlier.cpp pairing.cpp)
target_link_libraries(tidemark_compare PUBLIC tidemark_query PRIVATE tidemark_text)
