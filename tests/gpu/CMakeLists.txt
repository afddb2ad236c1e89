if(NOT TARGET tidemark_cuda_headers)
    add_custom_target(tidemark-gpu-bundle
        COMMAND echo "The GPU checks need the CUDA toolkit, 12.4 or later: see docs/gpu.md."
        COMMAND false)
    return()
endif()

tidemark_add_cuda_program(tidemark-gpu-probe probe.cu)
add_custom_target(tidemark-gpu-bundle
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/bundle.sh ${PROJECT_BINARY_DIR} ${CMAKE_INSTALL_LIBDIR}
            ${TIDEMARK_CUPTI_LIBRARY})
add_dependencies(tidemark-gpu-bundle
    tidemark_cli tidemark_preload tidemark-cuda-example-nvcc tidemark-gpu-probe-nvcc)

# The checks that need no PyTorch are rehearsed on the simulated machine, so that they cannot rot.
if(TARGET tidemark_simulated_driver)
    add_executable(tidemark-gpu-probe-simulated probe.cu)
    set_source_files_properties(probe.cu PROPERTIES LANGUAGE CXX)
    set_target_properties(tidemark-gpu-probe-simulated PROPERTIES ENABLE_EXPORTS ON)
    target_compile_options(tidemark-gpu-probe-simulated PRIVATE -O0)
    target_link_libraries(tidemark-gpu-probe-simulated PRIVATE tidemark_simulated_driver)
    add_test(NAME GpuChecks.PassOnTheSimulatedMachine
        COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run 1 2 4 --tidemark $<TARGET_FILE:tidemark_cli>
                --probe $<TARGET_FILE:tidemark-gpu-probe-simulated>
                --cupti $<TARGET_FILE:tidemark_simulated_cupti>
                --captures ${CMAKE_CURRENT_BINARY_DIR}/captures)
    add_test(NAME GpuChecks.FailWhereTheProbeCannotStart
        COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run 1 --probe false
                --captures ${CMAKE_CURRENT_BINARY_DIR}/captures)
    set_tests_properties(GpuChecks.FailWhereTheProbeCannotStart PROPERTIES
        PASS_REGULAR_EXPRESSION "FAIL .* cannot start: status 1")
endif()
