find_package(GTest REQUIRED)
include(GoogleTest)

set(TIDEMARK_TEST_TORCH_PYTHON ${PROJECT_BINARY_DIR}/pytorch/bin/python
    CACHE FILEPATH "A Python that has PyTorch; without one, those tests are skipped")

# tidemark_add_test(name SOURCES file... LIBRARIES target...)
function(tidemark_add_test name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
    add_executable(${name} ${arg_SOURCES})
    # Optimising test bodies costs more time than it saves.
    target_compile_options(${name} PRIVATE -O0)
    target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} GTest::gmock GTest::gtest_main)
    gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
endfunction()

# Adds a test for each unittest module or class, from the calling folder.
function(tidemark_add_python_tests prefix)
    set(variables
        TIDEMARK_TEST_BUILD=${PROJECT_BINARY_DIR}
        TIDEMARK_TEST_COMMAND=$<TARGET_FILE:tidemark_cli>
        TIDEMARK_TEST_TORCH_PYTHON=${TIDEMARK_TEST_TORCH_PYTHON}
        PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/support)
    foreach(test ${ARGN})
        add_test(NAME ${prefix}.${test}
            COMMAND python3 -B -m unittest --verbose ${test}
            WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
        set_tests_properties(${prefix}.${test} PROPERTIES
            ENVIRONMENT "${variables}"
            SKIP_REGULAR_EXPRESSION "(OK|NO TESTS RAN) \\(skipped=")
    endforeach()
endfunction()

# Whether `tidemark run` can record all the other programs that are built here.
if(TIDEMARK_BUILD_TOOLS AND NOT TIDEMARK_SANITIZE)
    set(TIDEMARK_TEST_RUN ON)
endif()

add_subdirectory(support)
add_subdirectory(apps)
add_subdirectory(protocol)
add_subdirectory(client)

tidemark_leave_pointers_to_asan()
if(TIDEMARK_BUILD_TOOLS)
    add_subdirectory(server)
    add_subdirectory(scan)
    add_subdirectory(fuzz)
endif()
if(TIDEMARK_TEST_RUN)
    add_subdirectory(end_to_end)
    add_subdirectory(resident)
    add_subdirectory(files)
    add_subdirectory(job_outputs)
    add_subdirectory(hooks)
    add_subdirectory(attach)
    add_subdirectory(bench)
    add_subdirectory(gpu)
    add_subdirectory(ci)
    add_subdirectory(python)
endif()
if(TIDEMARK_BUILD_VIEWER)
    add_subdirectory(viewer)
endif()
if(TIDEMARK_BUILD_VIEWER AND TIDEMARK_TEST_RUN)
    add_subdirectory(packaging)
    add_subdirectory(docs)
endif()
