find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)

add_executable(tidemark-bench-churn churn_app.cpp)
target_link_libraries(tidemark-bench-churn PRIVATE
    Tidemark::client tidemark_client_headers Threads::Threads)

add_executable(tidemark-bench-shape shapes_app.cpp)
target_link_libraries(tidemark-bench-shape PRIVATE Tidemark::client Threads::Threads)

add_executable(tidemark-bench-recording recording_bench.cpp)
target_link_libraries(tidemark-bench-recording PRIVATE
    tidemark_client_headers tidemark_test_support fmt::fmt)
target_compile_definitions(tidemark-bench-recording PRIVATE
    TIDEMARK_CHURN="$<TARGET_FILE:tidemark-bench-churn>"
    TIDEMARK_COMMAND="$<TARGET_FILE:tidemark_cli>")

add_executable(tidemark-bench-shapes shapes_bench.cpp)
target_link_libraries(tidemark-bench-shapes PRIVATE tidemark_test_support fmt::fmt)
target_compile_definitions(tidemark-bench-shapes PRIVATE
    TIDEMARK_SHAPE="$<TARGET_FILE:tidemark-bench-shape>"
    TIDEMARK_COMMAND="$<TARGET_FILE:tidemark_cli>")

add_executable(tidemark-bench-run run_bench.cpp)
target_link_libraries(tidemark-bench-run PRIVATE tidemark_test_support fmt::fmt)
target_compile_definitions(tidemark-bench-run PRIVATE
    TIDEMARK_COMMAND="$<TARGET_FILE:tidemark_cli>")

add_executable(tidemark-bench-service service_app.cpp)
target_link_libraries(tidemark-bench-service PRIVATE Tidemark::client)

add_executable(tidemark-bench-opening opening_bench.cpp)
target_link_libraries(tidemark-bench-opening PRIVATE tidemark_source tidemark_test_support)
add_dependencies(tidemark-bench-opening tidemark-bench-service)
target_compile_definitions(tidemark-bench-opening PRIVATE
    TIDEMARK_SERVICE="$<TARGET_FILE:tidemark-bench-service>")

add_executable(tidemark-bench-pause pause_bench.cpp)
target_link_libraries(tidemark-bench-pause PRIVATE Tidemark::client fmt::fmt Threads::Threads)

add_executable(tidemark-bench-heap heap_app.cpp)
add_executable(tidemark-bench-scan scan_bench.cpp)
target_link_libraries(tidemark-bench-scan PRIVATE
    tidemark_test_support fmt::fmt nlohmann_json::nlohmann_json)
add_dependencies(tidemark-bench-scan tidemark-bench-heap)
target_compile_definitions(tidemark-bench-scan PRIVATE
    TIDEMARK_COMMAND="$<TARGET_FILE:tidemark_cli>"
    TIDEMARK_HEAP_APP="$<TARGET_FILE:tidemark-bench-heap>"
    TIDEMARK_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
