add_library(tidemark_text STATIC format.cpp frames.cpp function_name.cpp quantities.cpp table.cpp terminal.cpp
    torch_frames.cpp)
target_link_libraries(tidemark_text PUBLIC tidemark_server_base)
