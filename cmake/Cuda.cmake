# Finds the CUDA toolkit, and defines tidemark_cuda_headers if there is one. Nothing of it is linked
# into Tidemark, so CMake's CUDA language, which is slow to set up, is not needed.

function(tidemark_find_cuda)
    find_program(TIDEMARK_NVCC nvcc
        HINTS ${CUDAToolkit_ROOT} ENV CUDAToolkit_ROOT ENV CUDA_HOME
        PATHS /usr/local/cuda ${PROJECT_SOURCE_DIR}/build/cuda-toolkit
        PATH_SUFFIXES bin)
    if(NOT TIDEMARK_NVCC)
        return()
    endif()
    file(REAL_PATH ${TIDEMARK_NVCC} nvcc)
    cmake_path(SET root NORMALIZE ${nvcc}/../..)
    set(roots ${root}/targets/${CMAKE_SYSTEM_PROCESSOR}-linux ${root}/targets/sbsa-linux ${root}
              ${root}/extras/CUPTI)
    find_path(TIDEMARK_CUDA_INCLUDE cuda.h HINTS ${roots} PATH_SUFFIXES include)
    find_path(TIDEMARK_CUPTI_INCLUDE cupti.h HINTS ${roots} PATH_SUFFIXES include)
    find_path(TIDEMARK_NVTX_INCLUDE nvtx3/nvToolsExt.h HINTS ${roots} PATH_SUFFIXES include)
    find_library(TIDEMARK_CUPTI_LIBRARY cupti HINTS ${roots} PATH_SUFFIXES lib64 lib)
    if(NOT (TIDEMARK_CUDA_INCLUDE AND TIDEMARK_CUPTI_INCLUDE AND TIDEMARK_NVTX_INCLUDE
            AND TIDEMARK_CUPTI_LIBRARY))
        return()
    endif()
    file(STRINGS ${TIDEMARK_CUDA_INCLUDE}/cuda.h version REGEX "^#define CUDA_VERSION ")
    string(REGEX MATCH "[0-9]+" version "${version}")
    set(TIDEMARK_CUDA_VERSION ${version} CACHE INTERNAL "")
    if(version GREATER_EQUAL 12040)
        add_library(tidemark_cuda_headers INTERFACE)
        target_include_directories(tidemark_cuda_headers SYSTEM INTERFACE
            ${TIDEMARK_CUDA_INCLUDE} ${TIDEMARK_CUPTI_INCLUDE} ${TIDEMARK_NVTX_INCLUDE})
    endif()
endfunction()

if(TIDEMARK_CUDA)
    tidemark_find_cuda()
endif()
if(TIDEMARK_CUDA AND NOT TARGET tidemark_cuda_headers)
    message(STATUS "No CUDA toolkit of 12.4 or later with CUPTI and NVTX: their hooks are left out")
endif()

# Builds lib/tidemark/libtidemark-NAME.so, for CUDA or NVTX to load into the app. Like the client,
# it has a C++ runtime and a malloc of its own, which keeps its memory out of the capture too.
function(tidemark_add_injection name)
    set(target tidemark_${name})
    set(exports ${PROJECT_SOURCE_DIR}/client/injected/exports.map)
    add_library(${target} SHARED ${ARGN})
    set_target_properties(${target} PROPERTIES
        OUTPUT_NAME tidemark-${name}
        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR}/tidemark
        LINK_DEPENDS ${exports})
    target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/client/include)
    target_link_libraries(${target} PRIVATE tidemark_client_headers tidemark_cuda_headers)
    target_link_options(${target} PRIVATE
        LINKER:--version-script=${exports} LINKER:-z,defs,-z,nodelete,-z,now,--gc-sections)
    if(NOT TIDEMARK_SANITIZE)
        target_sources(${target} PRIVATE ${PROJECT_SOURCE_DIR}/client/system/own_malloc.cpp)
        target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc
            LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc,--wrap=free)
    endif()
    add_dependencies(tidemark_client ${target})
    if(TARGET tidemark_preload)
        add_dependencies(tidemark_preload ${target})
    endif()
endfunction()

# Builds bin/NAME from one file with nvcc, as a user would. Further arguments go to nvcc.
function(tidemark_add_cuda_program name source)
    set(program ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${name})
    cmake_path(ABSOLUTE_PATH source)
    add_custom_command(OUTPUT ${program}
        COMMAND ${TIDEMARK_NVCC} -ccbin ${CMAKE_CXX_COMPILER} -std=c++17 -g -arch=all-major ${source}
                -o ${program} -MD -MF ${CMAKE_CURRENT_BINARY_DIR}/${name}.d ${ARGN}
        DEPENDS ${source}
        DEPFILE ${CMAKE_CURRENT_BINARY_DIR}/${name}.d
        VERBATIM)
    add_custom_target(${name}-nvcc ALL DEPENDS ${program})
endfunction()
