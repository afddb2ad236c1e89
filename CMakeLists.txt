cmake_minimum_required(VERSION 3.25)
project(Tidemark VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "A live memory profiler for CPU and GPU programs")

# Inside another project, as with FetchContent, the default is the client and nothing else.
option(TIDEMARK_BUILD_TOOLS "Build the tidemark command" ${PROJECT_IS_TOP_LEVEL})
option(TIDEMARK_BUILD_VIEWER "Build the Qt viewer" ${TIDEMARK_BUILD_TOOLS})
option(TIDEMARK_BUILD_TESTS "Build the tests, benchmarks and examples" ${PROJECT_IS_TOP_LEVEL})
option(TIDEMARK_CUDA "Build the CUDA and NVTX hooks, if there is a toolkit" ${PROJECT_IS_TOP_LEVEL})
option(TIDEMARK_INSTALL "Add what is built to `cmake --install`" ${PROJECT_IS_TOP_LEVEL})
set(TIDEMARK_SANITIZE "" CACHE STRING "Sanitizers to build with, as for -fsanitize=")
set(TIDEMARK_PRELOAD_BUILD "" CACHE PATH
    "A build without sanitizers, whose preloaded library a build with them is to use")

include(GNUInstallDirs)
include(cmake/Targets.cmake)

find_package(Threads REQUIRED)
find_path(TIDEMARK_ASIO_INCLUDE asio.hpp REQUIRED)
find_path(TIDEMARK_XXHASH_INCLUDE xxhash.h REQUIRED)
find_path(TIDEMARK_ZSTD_INCLUDE zstd.h REQUIRED)
include_directories(SYSTEM
    ${TIDEMARK_ASIO_INCLUDE} ${TIDEMARK_XXHASH_INCLUDE} ${TIDEMARK_ZSTD_INCLUDE})
if(TIDEMARK_BUILD_TOOLS OR TIDEMARK_BUILD_TESTS)
    find_package(PkgConfig REQUIRED)
endif()

add_subdirectory(protocol)
add_subdirectory(client)
if(TIDEMARK_BUILD_TOOLS)
    add_subdirectory(server)
    add_subdirectory(python)
endif()
if(TIDEMARK_BUILD_VIEWER)
    add_subdirectory(viewer)
endif()
if(TIDEMARK_INSTALL)
    add_subdirectory(packaging)
endif()
if(TIDEMARK_BUILD_TESTS)
    enable_testing()
    add_subdirectory(examples)
    add_subdirectory(tests)
endif()
