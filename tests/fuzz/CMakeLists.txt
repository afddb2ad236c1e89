# Every build knows these, so that the linter sees them. Only the `fuzz` preset can link them.
add_executable(tidemark-fuzz EXCLUDE_FROM_ALL
    capture_mutator.cpp handshake_target.cpp main.cpp queries.cpp reader_targets.cpp
    text_mutator.cpp)
target_link_libraries(tidemark-fuzz PRIVATE
    tidemark_collector tidemark_analysis)
target_link_options(tidemark-fuzz PRIVATE -fsanitize=fuzzer)
# What is measured is the code that it calls.
if(TIDEMARK_SANITIZE MATCHES fuzzer)
    target_compile_options(tidemark-fuzz PRIVATE -O0 -fno-sanitize=fuzzer-no-link)
endif()

add_executable(tidemark-journal journal_app.cpp)
target_compile_options(tidemark-journal PRIVATE -g)
target_link_libraries(tidemark-journal PRIVATE Tidemark::client)
add_test(NAME Damage.CutsAndFlips
    COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/damage.py
            $<TARGET_FILE:tidemark_cli> $<TARGET_FILE:tidemark-journal> 60)
