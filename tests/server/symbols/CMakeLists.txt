add_library(tidemark_sample_code OBJECT sample.cpp)
# addr2line, which the tests compare with, misses inlined calls in Clang's DWARF 5.
target_compile_options(tidemark_sample_code PRIVATE -O2 -g $<$<CXX_COMPILER_ID:Clang>:-gdwarf-4>)
add_library(tidemark_sample MODULE $<TARGET_OBJECTS:tidemark_sample_code>)
add_library(tidemark_sample_without_id MODULE $<TARGET_OBJECTS:tidemark_sample_code>)
target_link_options(tidemark_sample PRIVATE LINKER:--build-id)
target_link_options(tidemark_sample_without_id PRIVATE LINKER:--build-id=none)
tidemark_never_sanitize(tidemark_sample_code tidemark_sample tidemark_sample_without_id)

add_library(tidemark_sample_copy INTERFACE)
add_dependencies(tidemark_sample_copy tidemark_sample tidemark_sample_without_id)
target_include_directories(tidemark_sample_copy INTERFACE .)
target_link_libraries(tidemark_sample_copy INTERFACE tidemark_server_fixtures ${CMAKE_DL_LIBS})
target_compile_definitions(tidemark_sample_copy INTERFACE
    SAMPLE_SOURCE="${CMAKE_CURRENT_SOURCE_DIR}/sample.cpp"
    SAMPLE_LIBRARY="$<TARGET_FILE:tidemark_sample>"
    SAMPLE_LIBRARY_WITHOUT_ID="$<TARGET_FILE:tidemark_sample_without_id>")

tidemark_add_test(symbols_test
    SOURCES symbolizer_test.cpp
    LIBRARIES tidemark_source tidemark_sample_copy)
