find_package(SQLite3 REQUIRED)

add_executable(tidemark-demo demo/main.cpp demo/shop.cpp demo/sqlite_hooks.cpp)
target_link_libraries(tidemark-demo PRIVATE SQLite::SQLite3 Threads::Threads)
add_executable(tidemark-hello hello.c)
add_executable(tidemark-gpu-example gpu.cpp)

foreach(example tidemark-demo tidemark-hello tidemark-gpu-example)
    target_link_libraries(${example} PRIVATE Tidemark::client)
    target_compile_options(${example} PRIVATE -g)
endforeach()

if(TARGET tidemark_cuda_headers AND NOT TIDEMARK_SANITIZE)
    tidemark_add_cuda_program(tidemark-cuda-example cuda.cu
        -DTIDEMARK_ENABLE -I${PROJECT_SOURCE_DIR}/client/include
        -L$<TARGET_FILE_DIR:tidemark_client> -ltidemark
        -Xlinker -rpath=$<TARGET_FILE_DIR:tidemark_client>)
    add_dependencies(tidemark-cuda-example-nvcc tidemark_client)
endif()
