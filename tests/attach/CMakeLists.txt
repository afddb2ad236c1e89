find_library(jemalloc_shared jemalloc REQUIRED)

add_library(tidemark-attach-plug-in MODULE apps/plug_in.c)
set_target_properties(tidemark-attach-plug-in PROPERTIES OUTPUT_NAME plug_in PREFIX ""
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# Builds apps/SOURCE.c as the program NAME, with the libraries that follow.
function(tidemark_add_attach_target name source)
    set(target tidemark-attach-${name})
    add_executable(${target} apps/${source}.c)
    target_compile_definitions(${target} PRIVATE _GNU_SOURCE)
    target_compile_options(${target} PRIVATE -g -O1 -fno-builtin)
    target_link_libraries(${target} PRIVATE ${ARGN} Threads::Threads)
    set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name}
        RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
    add_dependencies(tidemark_attach_targets ${target})
endfunction()

add_custom_target(tidemark_attach_targets DEPENDS tidemark-attach-plug-in)
tidemark_add_attach_target(service service)
tidemark_add_attach_target(service_jemalloc service ${jemalloc_shared})
tidemark_add_attach_target(service_static service -static)
tidemark_add_attach_target(busy busy)
tidemark_add_attach_target(storm storm)

tidemark_add_test(attach_test SOURCES rights_test.cpp LIBRARIES tidemark_host)
tidemark_add_python_tests(attach test_attach.Recording test_attach.Harmless test_attach.Refusals
    test_attach.Torch)
