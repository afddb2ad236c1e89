tidemark_add_test(import_test
    SOURCES bad_input_test.cpp decorations_test.cpp deep_stacks_test.cpp formats_test.cpp limits_test.cpp
        memscope_test.cpp real_files_test.cpp scans_test.cpp summaries_test.cpp torch_names_test.cpp
    LIBRARIES tidemark_query tidemark_scenarios tidemark_server_fixtures)
add_dependencies(import_test tidemark_cli)
target_compile_definitions(import_test PRIVATE
    SOURCE_ROOT="${PROJECT_SOURCE_DIR}"
    TIDEMARK_COMMAND="$<TARGET_FILE:tidemark_cli>"
    TORCH_PYTHON="${TIDEMARK_TEST_TORCH_PYTHON}")
