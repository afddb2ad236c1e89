# What all of Tidemark's targets have in common.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 20)

if(PROJECT_IS_TOP_LEVEL)
    option(CMAKE_UNITY_BUILD "Join the sources of each target, which halves the time" ON)
    if(NOT CMAKE_BUILD_TYPE)
        set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
    endif()
    add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers)
else()
    # The client has a C interface, so it need not share the flags of the project around it. It must
    # be quick in a debug build too. All of this stays in Tidemark's folder.
    set(TIDEMARK_OPTIMIZE -O2 CACHE STRING "How to optimise Tidemark, whatever the build type")
    set(CMAKE_UNITY_BUILD ON)
    set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)
    add_compile_options(${TIDEMARK_OPTIMIZE} -w
        -fexceptions -frtti -fno-fast-math -fno-lto -fno-sanitize=all)
    add_link_options(-fno-fast-math -fno-sanitize=all)
endif()

# Lets `target` and its dependents include the headers under `folder` by their path from the source
# root. That root is on no include path, so an include across layers needs a link to compile.
function(tidemark_expose_headers target scope folder)
    string(REPLACE / - name ${folder})
    set(root ${PROJECT_BINARY_DIR}/include-roots/${name})
    cmake_path(GET folder PARENT_PATH parent)
    file(MAKE_DIRECTORY ${root}/${parent})
    file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder} ${root}/${folder} SYMBOLIC)
    target_include_directories(${target} ${scope} ${root})
endfunction()

# Makes a library of all the sources under `folder`. It sees its own headers and those of the
# libraries named after `folder`, and no others. Those must exist already, so there are no cycles.
function(tidemark_add_layer target folder)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/*.cpp)
    add_library(${target} STATIC ${sources})
    tidemark_expose_headers(${target} PUBLIC ${folder})
    foreach(lower ${ARGN})
        if(NOT TARGET ${lower})
            message(FATAL_ERROR "${target} cannot use ${lower}, which is not a layer beneath it")
        endif()
    endforeach()
    target_link_libraries(${target} PUBLIC ${ARGN})
    if(TIDEMARK_SANITIZE)
        # Each unit compiles the same headers and templates again, so a single one is the quickest.
        set_target_properties(${target} PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
        return()
    endif()
    # Only the sources of one folder are joined, so that an edit compiles few others again.
    set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
    foreach(source ${sources})
        cmake_path(GET source PARENT_PATH parent)
        cmake_path(GET parent FILENAME group)
        math(EXPR count_in_${group} "0${count_in_${group}} + 1")
        math(EXPR batch "${count_in_${group}} / ${CMAKE_UNITY_BUILD_BATCH_SIZE}")
        set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group}_${batch})
    endforeach()
endfunction()
