add_executable(tidemark-scenario
    backend_scenarios.cpp load_scenarios.cpp macro_scenarios.cpp nesting_scenarios.cpp
    process_scenarios.cpp query_scenarios.cpp scenario.cpp)
target_link_libraries(tidemark-scenario PRIVATE Tidemark::client Threads::Threads)

add_executable(tidemark-locking-allocator locking_allocator.cpp)
target_link_libraries(tidemark-locking-allocator PRIVATE Tidemark::client)

add_executable(tidemark-query-disabled query_disabled.cpp)
target_include_directories(tidemark-query-disabled PRIVATE ${PROJECT_SOURCE_DIR}/client/include)

# For tests that use support/recorded.hpp.
add_library(tidemark_scenarios INTERFACE)
target_link_libraries(tidemark_scenarios INTERFACE tidemark_test_support)
target_compile_definitions(tidemark_scenarios INTERFACE
    TIDEMARK_SANITIZE="${TIDEMARK_SANITIZE}"
    TIDEMARK_SCENARIO="$<TARGET_FILE:tidemark-scenario>")
add_dependencies(tidemark_scenarios tidemark-scenario)

if(TIDEMARK_TEST_RUN)
    add_executable(tidemark-plain plain_program.c)
    target_compile_options(tidemark-plain PRIVATE -fno-builtin)
    add_executable(tidemark-plain-new plain_new.cpp)
    add_library(tidemark-plain-plugin MODULE plain_new.cpp)
endif()
