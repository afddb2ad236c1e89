find_package(Qt6 6.4 REQUIRED COMPONENTS Widgets Test)

add_executable(tidemark-scripted-app scripted_app.cpp)
target_compile_options(tidemark-scripted-app PRIVATE -g)
target_link_libraries(tidemark-scripted-app PRIVATE Tidemark::client Threads::Threads)

add_executable(tidemark-holding-app holding_app.cpp)
target_compile_options(tidemark-holding-app PRIVATE -g -O0 -fno-builtin)
tidemark_never_sanitize(tidemark-holding-app)

add_library(tidemark_viewer_harness STATIC harness.cpp)
target_compile_options(tidemark_viewer_harness PRIVATE -O0)
target_compile_definitions(tidemark_viewer_harness PUBLIC
    SCRIPTED_APP="$<TARGET_FILE:tidemark-scripted-app>")
target_link_libraries(tidemark_viewer_harness
    PUBLIC tidemark_viewer_window tidemark_test_support Qt6::Test)
add_dependencies(tidemark_viewer_harness tidemark-scripted-app)

tidemark_add_test(viewer_test
    SOURCES colors_test.cpp command_line_test.cpp jobs_test.cpp keys_test.cpp loading_test.cpp
        panes_test.cpp parts_test.cpp scans_test.cpp tabs_test.cpp timeline_test.cpp window_test.cpp
    LIBRARIES tidemark_viewer_harness store_test_support)
target_compile_definitions(viewer_test PRIVATE
    VIEWER="$<TARGET_FILE:tidemark_viewer>"
    COMMAND_LINE="$<TARGET_FILE:tidemark_cli>"
    HOLDING_APP="$<TARGET_FILE:tidemark-holding-app>"
    DEMO="$<TARGET_FILE:tidemark-demo>"
    DEMO_LEAK_SOURCE="${PROJECT_SOURCE_DIR}/examples/demo/shop.cpp")
add_dependencies(viewer_test tidemark_viewer tidemark_cli tidemark-demo tidemark-holding-app)

# The rest needs the programs of tests/bench.
if(NOT TIDEMARK_TEST_RUN)
    return()
endif()

add_executable(tidemark-bench-viewer viewer_bench.cpp)
target_compile_definitions(tidemark-bench-viewer PRIVATE
    SERVICE="$<TARGET_FILE:tidemark-bench-service>")
target_link_libraries(tidemark-bench-viewer PRIVATE tidemark_viewer_harness)
add_dependencies(tidemark-bench-viewer tidemark-bench-service)

add_test(NAME viewer.killed_stopped_and_cut_off
    COMMAND python3 -B ${PROJECT_SOURCE_DIR}/tests/bench/endurance.py
            $<TARGET_FILE_DIR:tidemark_viewer> interrupt --rounds 3)
