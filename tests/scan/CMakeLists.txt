find_package(nlohmann_json REQUIRED)

foreach(app endings holders random_heap)
    string(REPLACE _ - target tidemark-scan-${app})
    add_executable(${target} apps/${app}.cpp)
    target_compile_options(${target} PRIVATE -g -O1 -fno-builtin)
    target_link_libraries(${target} PRIVATE Threads::Threads)
    list(APPEND apps ${target})
endforeach()

add_library(tidemark-scan-plug-in MODULE apps/plug_in.c)
add_dependencies(tidemark-scan-holders tidemark-scan-plug-in)
target_compile_definitions(tidemark-scan-holders PRIVATE
    TIDEMARK_SCAN_PLUG_IN="$<TARGET_FILE:tidemark-scan-plug-in>")
tidemark_never_sanitize(${apps} tidemark-scan-plug-in)

tidemark_add_test(scan_test
    SOURCES endings_test.cpp graph_test.cpp holders_test.cpp random_heap_test.cpp
    LIBRARIES tidemark_host tidemark_scenarios nlohmann_json::nlohmann_json)
target_compile_definitions(scan_test PRIVATE
    TIDEMARK_COMMAND="$<TARGET_FILE:tidemark_cli>"
    TIDEMARK_SCAN_ENDINGS="$<TARGET_FILE:tidemark-scan-endings>"
    TIDEMARK_SCAN_HOLDERS="$<TARGET_FILE:tidemark-scan-holders>"
    TIDEMARK_SCAN_RANDOM_HEAP="$<TARGET_FILE:tidemark-scan-random-heap>")
add_dependencies(scan_test tidemark_cli ${apps})
