add_subdirectory(adapters)
add_subdirectory(cuda)
add_subdirectory(fibers)
add_subdirectory(nvtx)
add_subdirectory(python)
add_subdirectory(stacks)

tidemark_add_test(client_test
    SOURCES harmless_test.cpp load_test.cpp macros_test.cpp query_test.cpp estimates_test.cpp
            nesting_test.cpp plain_run_test.cpp seccomp_filter_test.cpp serving_test.cpp settings_test.cpp
            structures_test.cpp
    LIBRARIES tidemark_collector tidemark_scenarios)
target_compile_definitions(client_test PRIVATE
    TIDEMARK_LOCKING_ALLOCATOR="$<TARGET_FILE:tidemark-locking-allocator>"
    TIDEMARK_QUERY_DISABLED="$<TARGET_FILE:tidemark-query-disabled>")
add_dependencies(client_test tidemark-locking-allocator tidemark-query-disabled)
if(TIDEMARK_TEST_RUN)
    target_compile_definitions(client_test PRIVATE TIDEMARK_COMMAND="$<TARGET_FILE:tidemark_cli>")
    add_dependencies(client_test tidemark_cli)
endif()
