find_package(fmt REQUIRED)

# The programs that are recorded.
add_executable(tidemark-bench-churn churn_app.cpp)
target_link_libraries(tidemark-bench-churn PRIVATE
    Tidemark::client tidemark_client_headers Threads::Threads)
add_executable(tidemark-bench-shape shapes_app.cpp)
target_link_libraries(tidemark-bench-shape PRIVATE Tidemark::client Threads::Threads)
add_executable(tidemark-bench-service service_app.cpp)
target_link_libraries(tidemark-bench-service PRIVATE Tidemark::client)
add_executable(tidemark-bench-heap heap_app.cpp)
add_executable(tidemark-bench-children children_app.cpp)
target_link_options(tidemark-bench-children PRIVATE LINKER:--as-needed)
add_executable(tidemark-bench-attached attached_app.cpp)
target_compile_options(tidemark-bench-attached PRIVATE -fno-builtin)
target_link_libraries(tidemark-bench-attached PRIVATE Threads::Threads)
add_executable(tidemark-bench-mappings mappings_app.cpp)
add_executable(tidemark-bench-allocators allocators_app.cpp)
target_compile_options(tidemark-bench-allocators PRIVATE -fno-builtin)
target_link_libraries(tidemark-bench-allocators PRIVATE tidemark_prefixed_jemalloc)

add_library(tidemark_bench_support STATIC measure.cpp)
target_link_libraries(tidemark_bench_support PUBLIC tidemark_test_support fmt::fmt)

# Builds NAME_bench.cpp as tidemark-bench-NAME, which `./dev bench NAME` runs. RUNS takes pairs of a
# macro and the program whose path it holds.
function(tidemark_add_benchmark name)
    cmake_parse_arguments(PARSE_ARGV 1 given "" "" "LINKS;RUNS")
    set(target tidemark-bench-${name})
    add_executable(${target} ${name}_bench.cpp)
    target_link_libraries(${target} PRIVATE tidemark_bench_support ${given_LINKS})
    while(given_RUNS)
        list(POP_FRONT given_RUNS macro program)
        target_compile_definitions(${target} PRIVATE ${macro}="$<TARGET_FILE:${program}>")
        add_dependencies(${target} ${program})
    endwhile()
endfunction()

tidemark_add_benchmark(recording LINKS tidemark_client_headers
    RUNS TIDEMARK_COMMAND tidemark_cli TIDEMARK_CHURN tidemark-bench-churn)
tidemark_add_benchmark(pause LINKS Tidemark::client Threads::Threads)
tidemark_add_benchmark(collector
    RUNS TIDEMARK_COMMAND tidemark_cli TIDEMARK_SHAPE tidemark-bench-shape)
tidemark_add_benchmark(run
    RUNS TIDEMARK_COMMAND tidemark_cli TIDEMARK_MAPPINGS_APP tidemark-bench-mappings
    TIDEMARK_ALLOCATORS_APP tidemark-bench-allocators)
tidemark_add_benchmark(torch LINKS Threads::Threads RUNS TIDEMARK_COMMAND tidemark_cli)
tidemark_add_benchmark(scan RUNS TIDEMARK_COMMAND tidemark_cli TIDEMARK_HEAP_APP tidemark-bench-heap)
target_compile_definitions(tidemark-bench-scan PRIVATE TIDEMARK_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
tidemark_add_benchmark(jobs
    RUNS TIDEMARK_COMMAND tidemark_cli TIDEMARK_CHILDREN_APP tidemark-bench-children)
tidemark_add_benchmark(attach
    RUNS TIDEMARK_COMMAND tidemark_cli TIDEMARK_ATTACHED_APP tidemark-bench-attached)
tidemark_add_benchmark(shapes
    RUNS TIDEMARK_COMMAND tidemark_cli TIDEMARK_SHAPE tidemark-bench-shape)
tidemark_add_benchmark(live LINKS tidemark_query RUNS TIDEMARK_SERVICE tidemark-bench-service)
if(TIDEMARK_BUILD_VIEWER)
    tidemark_add_benchmark(opening LINKS tidemark_query
        RUNS TIDEMARK_COMMAND tidemark_cli TIDEMARK_VIEWER tidemark_viewer
             TIDEMARK_SERVICE tidemark-bench-service)
endif()
