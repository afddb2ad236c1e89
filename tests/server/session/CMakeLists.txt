add_library(tidemark_server_fixtures STATIC mock_app.cpp sandbox.cpp script.cpp)
target_compile_options(tidemark_server_fixtures PRIVATE -O0)
target_include_directories(tidemark_server_fixtures PUBLIC .)
target_link_libraries(tidemark_server_fixtures PUBLIC tidemark_test_support)

tidemark_add_test(session_test
    SOURCES chunk_scanner_test.cpp command_test.cpp file_session_test.cpp live_session_test.cpp
            stored_index_test.cpp
    LIBRARIES tidemark_output tidemark_sample_copy store_test_support)
add_dependencies(session_test tidemark_cli)
target_compile_definitions(session_test PRIVATE TIDEMARK_COMMAND="$<TARGET_FILE:tidemark_cli>")
