add_library(tidemark_files STATIC file.cpp output_file.cpp)
target_link_libraries(tidemark_files PUBLIC tidemark_server_base)
