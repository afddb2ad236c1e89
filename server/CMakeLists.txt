find_package(fmt REQUIRED)

add_library(tidemark_server_base INTERFACE)
tidemark_expose_headers(tidemark_server_base INTERFACE)
target_link_libraries(tidemark_server_base INTERFACE tidemark_protocol fmt::fmt Threads::Threads)

add_subdirectory(store)
add_subdirectory(query)
add_subdirectory(text)
add_subdirectory(symbols)
add_subdirectory(session)
add_subdirectory(report)
add_subdirectory(run)
add_subdirectory(cli)
