add_library(tidemark_session STATIC
    abandoned.cpp
    add_symbols.cpp
    app_follower.cpp
    app_stream.cpp
    capture_file.cpp
    chunk_scanner.cpp
    discovery.cpp
    file_indexer.cpp
    file_scanner.cpp
    file_session.cpp
    keep_rule.cpp
    live_scan.cpp
    live_session.cpp
    saved_copy.cpp
    session_base.cpp
    shortcut.cpp
    spool.cpp
    spool_index.cpp
    tcp_link.cpp)
target_link_libraries(tidemark_session
    PUBLIC tidemark_files tidemark_query
    PRIVATE tidemark_import tidemark_store tidemark_symbols tidemark_text)
