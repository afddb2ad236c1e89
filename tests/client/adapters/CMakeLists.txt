set(include_dir ${PROJECT_SOURCE_DIR}/client/include)

add_library(tidemark_adapter_main OBJECT ${PROJECT_SOURCE_DIR}/tests/apps/scenario.cpp)
target_include_directories(tidemark_adapter_main PUBLIC
    ${PROJECT_SOURCE_DIR}/tests/apps ${include_dir})

# Builds `name` as a strict user would, and `name`-off without Tidemark. Neither is optimised, so
# no symbol is gone by luck.
function(tidemark_add_adapter_app name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
    foreach(target ${name} ${name}-off)
        add_executable(${target} ${arg_SOURCES})
        set_target_properties(${target} PROPERTIES CXX_STANDARD 17 C_STANDARD 99 C_EXTENSIONS OFF)
        target_compile_options(${target} PRIVATE -O0 -Wpedantic -Wconversion -Werror
            $<$<COMPILE_LANGUAGE:CXX>:-fsized-deallocation>)
        target_link_libraries(${target} PRIVATE ${arg_LIBRARIES})
    endforeach()
    target_link_libraries(${name} PRIVATE Tidemark::tracy)
    target_include_directories(${name}-off PRIVATE ${include_dir} ${include_dir}/tidemark-tracy)
    add_dependencies(adapters_test ${name} ${name}-off)
endfunction()

tidemark_add_test(adapters_test SOURCES adapters_test.cpp LIBRARIES tidemark_test_support)
target_compile_definitions(adapters_test PRIVATE
    TIDEMARK_SANITIZE="${TIDEMARK_SANITIZE}"
    TIDEMARK_SCENARIO="$<TARGET_FILE:tidemark-adapter-scenario>"
    TIDEMARK_NEW_DELETE="$<TARGET_FILE:tidemark-new-delete>")

tidemark_add_adapter_app(tidemark-adapter-scenario
    SOURCES allocator_scenarios.cpp block_scenarios.cpp resize_in_c.c tracy_in_c.c
            tracy_scenarios.cpp
    LIBRARIES tidemark_adapter_main Threads::Threads)
tidemark_add_adapter_app(tidemark-new-delete SOURCES new_delete_app.cpp)
