if(NOT TARGET tidemark_cuda_headers)
    return()
endif()

foreach(program tidemark-nvtx-program tidemark-nvtx-program-linked)
    add_executable(${program} nvtx_program.c)
    target_link_libraries(${program} PRIVATE tidemark_cuda_headers Threads::Threads)
endforeach()
target_link_libraries(tidemark-nvtx-program-linked PRIVATE Tidemark::client)
target_link_options(tidemark-nvtx-program-linked PRIVATE LINKER:--no-as-needed)

tidemark_add_test(nvtx_test SOURCES nvtx_test.cpp LIBRARIES tidemark_scenarios)
target_compile_definitions(nvtx_test PRIVATE
    TIDEMARK_NVTX_PROGRAM="$<TARGET_FILE:tidemark-nvtx-program>")
add_dependencies(nvtx_test tidemark-nvtx-program tidemark-nvtx-program-linked)
if(TIDEMARK_TEST_RUN)
    target_compile_definitions(nvtx_test PRIVATE TIDEMARK_COMMAND="$<TARGET_FILE:tidemark_cli>")
    add_dependencies(nvtx_test tidemark_cli tidemark_preload)
endif()
