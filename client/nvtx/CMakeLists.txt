if(TARGET tidemark_cuda_headers)
    tidemark_add_injection(nvtx injection.cpp names.cpp ranges.cpp)
endif()
