# What the CUDA and NVTX hooks share. Both are loaded into the app by NVIDIA's own code.
include(${PROJECT_SOURCE_DIR}/cmake/Cuda.cmake)

target_sources(tidemark_client PRIVATE switch_on.cpp)
