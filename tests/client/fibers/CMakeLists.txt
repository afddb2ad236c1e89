add_executable(tidemark-fiber-scenario context_scenarios.cpp random_schedule.cpp)
target_compile_options(tidemark-fiber-scenario PRIVATE -fno-builtin)
target_link_libraries(tidemark-fiber-scenario PRIVATE
    tidemark_adapter_main Tidemark::tracy Threads::Threads)

tidemark_add_test(fibers_test SOURCES fibers_test.cpp LIBRARIES tidemark_test_support)
target_compile_definitions(fibers_test PRIVATE
    TIDEMARK_SANITIZE="${TIDEMARK_SANITIZE}"
    TIDEMARK_SCENARIO="$<TARGET_FILE:tidemark-fiber-scenario>")
add_dependencies(fibers_test tidemark-fiber-scenario)
if(TIDEMARK_TEST_RUN)
    target_compile_definitions(fibers_test PRIVATE TIDEMARK_COMMAND="$<TARGET_FILE:tidemark_cli>")
    add_dependencies(fibers_test tidemark_cli tidemark_preload)
endif()
