# What the CUDA and NVTX hooks share. Both are loaded into the app by NVIDIA's own code.
include(${PROJECT_SOURCE_DIR}/cmake/Cuda.cmake)

foreach(host tidemark_client tidemark_preload)
    if(TARGET ${host})
        target_sources(${host} PRIVATE switch_on.cpp)
        target_compile_definitions(${host} PRIVATE
            TIDEMARK_IS_PRELOADED=$<STREQUAL:${host},tidemark_preload>)
    endif()
endforeach()
