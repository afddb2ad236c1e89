cmake_minimum_required(VERSION 3.25)
project(Tidemark VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "A live memory profiler for CPU and GPU programs")

option(TIDEMARK_BUILD_TOOLS "Build the tidemark command" ${PROJECT_IS_TOP_LEVEL})
option(TIDEMARK_BUILD_VIEWER "Build the Qt viewer" ${TIDEMARK_BUILD_TOOLS})
option(TIDEMARK_BUILD_TESTS "Build the tests, benchmarks and examples" ${PROJECT_IS_TOP_LEVEL})
set(TIDEMARK_SANITIZE "" CACHE STRING "Sanitizers to build with, as for -fsanitize=")

include(GNUInstallDirs)
include(cmake/Targets.cmake)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

add_subdirectory(protocol)
add_subdirectory(client)
if(TIDEMARK_BUILD_TOOLS)
    add_subdirectory(server)
    add_subdirectory(python)
endif()
if(TIDEMARK_BUILD_VIEWER)
    add_subdirectory(viewer)
endif()
if(TIDEMARK_BUILD_TESTS)
    enable_testing()
    add_subdirectory(examples)
    add_subdirectory(tests)
endif()
