add_library(tidemark_record STATIC
    capture_writer.cpp
    outlet.cpp
    recorder.cpp
    relay.cpp)
target_link_libraries(tidemark_record PUBLIC tidemark_collector tidemark_session tidemark_symbols
    PRIVATE tidemark_text)
