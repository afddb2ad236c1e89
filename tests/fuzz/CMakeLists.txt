# Every build knows these, so that the linter sees them. The presets `asan` and `fuzz` link them.
add_executable(tidemark-fuzz EXCLUDE_FROM_ALL
    capture_mutator.cpp handshake_target.cpp main.cpp queries.cpp reader_targets.cpp
    text_mutator.cpp)
target_link_libraries(tidemark-fuzz PRIVATE
    tidemark_collector tidemark_analysis)
# libFuzzer brings libraries that would be loaded before ASan's shared runtime, which must be first.
target_link_options(tidemark-fuzz PRIVATE -fsanitize=fuzzer -static-libsan)
# What is measured is the code that it calls.
if(TIDEMARK_SANITIZE MATCHES fuzzer)
    target_compile_options(tidemark-fuzz PRIVATE -O0 -fno-sanitize=fuzzer-no-link)
elseif(TIDEMARK_SANITIZE MATCHES address AND CMAKE_CXX_COMPILER_ID STREQUAL Clang)
    # The tests run this code too, so it only counts its branches, which slows them little.
    target_compile_options(tidemark-fuzz PRIVATE -O0)
    foreach(library protocol text stream pipeline collector base model index source query analysis)
        target_compile_options(tidemark_${library} PRIVATE
            -fsanitize-coverage=inline-8bit-counters,pc-table)
    endforeach()
endif()

# The test below limits the address space, of which a sanitizer needs terabytes.
if(TIDEMARK_SANITIZE)
    return()
endif()
add_executable(tidemark-journal journal_app.cpp)
target_compile_options(tidemark-journal PRIVATE -g)
target_link_libraries(tidemark-journal PRIVATE Tidemark::client)
add_test(NAME Damage.CutsAndFlips
    COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/damage.py
            $<TARGET_FILE:tidemark_cli> $<TARGET_FILE:tidemark-journal> 60)
