# Part of both hosts, and needs no toolkit.
foreach(host tidemark_client tidemark_preload)
    if(TARGET ${host})
        target_sources(${host} PRIVATE unseen_cuda.cpp)
        target_include_directories(${host} PRIVATE ../include)
        target_compile_definitions(${host} PRIVATE
            TIDEMARK_HAS_CUDA_HOOK=$<TARGET_EXISTS:tidemark_cuda_headers>)
    endif()
endforeach()

if(NOT TARGET tidemark_cuda_headers)
    return()
endif()

tidemark_add_injection(cuda
    accesses.cpp activity.cpp blocks.cpp captures.cpp contexts.cpp cupti.cpp driver.cpp
    graph_calls.cpp graphs.cpp hook.cpp injection.cpp lifetime_calls.cpp memory_calls.cpp
    reserves.cpp subscriber.cpp virtual_memory.cpp work_calls.cpp worker.cpp)
cmake_path(GET TIDEMARK_CUPTI_LIBRARY PARENT_PATH cupti_folder)
target_compile_definitions(tidemark_cuda PRIVATE TIDEMARK_CUPTI_FOLDER="${cupti_folder}")
