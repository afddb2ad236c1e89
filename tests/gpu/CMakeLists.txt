if(NOT TARGET tidemark_cuda_headers)
    add_custom_target(tidemark-gpu-bundle
        COMMAND echo "The GPU checks need the CUDA toolkit, 12.4 or later: see docs/internals/gpu-checks.md."
        COMMAND false)
    return()
endif()

tidemark_add_cuda_program(tidemark-gpu-probe probe.cu)

pkg_check_modules(LIBDW REQUIRED IMPORTED_TARGET libdw zlib)
add_executable(tidemark-time-limit time_limit.cpp)
target_link_libraries(tidemark-time-limit PRIVATE PkgConfig::LIBDW)

set(make_bundle ${CMAKE_CURRENT_SOURCE_DIR}/bundle.sh
    ${PROJECT_BINARY_DIR} ${CMAKE_INSTALL_LIBDIR} ${TIDEMARK_CUPTI_LIBRARY})
add_custom_target(tidemark-gpu-bundle COMMAND ${make_bundle} VERBATIM)
add_dependencies(tidemark-gpu-bundle tidemark_cli tidemark_preload tidemark-time-limit
    tidemark-cuda-example-nvcc tidemark-gpu-probe-nvcc)

# The bundle is rehearsed on the simulated machine, so that time on a GPU is not spent on its faults.
if(TARGET tidemark_simulated_driver)
    add_executable(tidemark-gpu-probe-simulated probe.cu)
    set_source_files_properties(probe.cu PROPERTIES LANGUAGE CXX)
    set_target_properties(tidemark-gpu-probe-simulated PROPERTIES ENABLE_EXPORTS ON)
    target_compile_options(tidemark-gpu-probe-simulated PRIVATE -O0)
    target_link_libraries(tidemark-gpu-probe-simulated PRIVATE tidemark_simulated_driver)
    add_dependencies(tidemark-gpu-probe-simulated tidemark_simulated_cupti)
    add_library(tidemark_rehearsal_kernels MODULE rehearsal/kernels.cpp)
    target_link_libraries(tidemark_rehearsal_kernels PRIVATE tidemark_simulated_cupti)

    set(rehearsals test_bundle test_time_limit test_cuda_checks test_python_checks.CuPy
        test_python_checks.PyTorch)
    tidemark_add_python_tests(gpu ${rehearsals})
    list(TRANSFORM rehearsals PREPEND gpu.)
    set_tests_properties(${rehearsals} PROPERTIES FIXTURES_REQUIRED gpu-bundle)
    add_test(NAME gpu.MakeTheBundle COMMAND ${make_bundle})
    set_tests_properties(gpu.MakeTheBundle PROPERTIES FIXTURES_SETUP gpu-bundle)
endif()
