# The CUPTI of 13.2 overflows its stack at any call unless a real driver is loaded.
if(NOT TARGET tidemark_cuda_headers OR NOT TIDEMARK_CUDA_VERSION MATCHES "^130[01]0$")
    add_test(NAME Cuda.NeedsToolkit13.0Or13.1 COMMAND sh -c "exit 77")
    set_tests_properties(Cuda.NeedsToolkit13.0Or13.1 PROPERTIES SKIP_RETURN_CODE 77)
    return()
endif()

add_subdirectory(simulated)

add_executable(tidemark-cuda-scenario graph_scenarios.cpp header_scenarios.cpp memory_scenarios.cpp
    profiler_scenarios.cpp work_scenarios.cpp)
target_link_libraries(tidemark-cuda-scenario PRIVATE Tidemark::client tidemark_simulated_cupti)
add_executable(tidemark-cuda-scenario-off header_scenarios.cpp)
target_link_libraries(tidemark-cuda-scenario-off PRIVATE tidemark_simulated_driver)
set_target_properties(tidemark-cuda-scenario-off PROPERTIES CXX_STANDARD 17)
foreach(app tidemark-cuda-scenario tidemark-cuda-scenario-off)
    target_link_libraries(${app} PRIVATE tidemark_adapter_main)
    target_include_directories(${app} SYSTEM PRIVATE ${TIDEMARK_CUDA_INCLUDE}/cccl)
    target_compile_options(${app} PRIVATE -O0)
    set_target_properties(${app} PROPERTIES ENABLE_EXPORTS ON)
endforeach()

tidemark_add_test(cuda_test
    SOURCES graph_test.cpp header_test.cpp memory_test.cpp profiler_test.cpp work_test.cpp
    LIBRARIES tidemark_scenarios)
target_compile_definitions(cuda_test PRIVATE
    TIDEMARK_CUDA_HOOK="$<TARGET_FILE:tidemark_cuda>"
    TIDEMARK_NVTX_HOOK="$<TARGET_FILE:tidemark_nvtx>"
    TIDEMARK_CUDA_SCENARIO="$<TARGET_FILE:tidemark-cuda-scenario>")
add_dependencies(cuda_test tidemark-cuda-scenario tidemark-cuda-scenario-off)
if(TIDEMARK_TEST_RUN)
    find_package(nlohmann_json REQUIRED)
    target_sources(cuda_test PRIVATE run_test.cpp)
    target_link_libraries(cuda_test PRIVATE nlohmann_json::nlohmann_json)
    target_compile_definitions(cuda_test PRIVATE
        TIDEMARK_COMMAND="$<TARGET_FILE:tidemark_cli>"
        TIDEMARK_SIMULATED_CUPTI="$<TARGET_FILE:tidemark_simulated_cupti>"
        TIDEMARK_CUDA_EXAMPLE="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/tidemark-cuda-example")
    add_dependencies(cuda_test tidemark_cli tidemark_preload tidemark-cuda-example-nvcc)
endif()
