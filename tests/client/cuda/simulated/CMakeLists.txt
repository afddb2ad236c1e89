# The real cuptiActivityGetNextRecord steps by the size of its own release's records.
file(STRINGS ${TIDEMARK_CUPTI_INCLUDE}/cupti_activity.h kernel_record
    REGEX "^} CUpti_ActivityKernel[0-9]+;")
list(GET kernel_record 0 kernel_record)
string(REGEX MATCH "CUpti_ActivityKernel[0-9]+" kernel_record "${kernel_record}")

set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set(CMAKE_CXX_VISIBILITY_PRESET default)
add_compile_options(-O0)
# As in the real libraries, functions carry no C++ type for UBSan to compare. The client declares
# some of them itself, with types that are only laid out alike.
add_compile_options($<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=function>)

add_library(tidemark_simulated_driver SHARED machine.cpp pinned.cpp runtime.cpp)
set_target_properties(tidemark_simulated_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
target_include_directories(tidemark_simulated_driver PUBLIC .)
target_compile_definitions(tidemark_simulated_driver PUBLIC TIDEMARK_KERNEL_RECORD=${kernel_record})
target_link_libraries(tidemark_simulated_driver PUBLIC tidemark_cuda_headers)
# Ahead of a real driver on LD_LIBRARY_PATH.
target_link_options(tidemark_simulated_driver INTERFACE LINKER:--disable-new-dtags,--no-as-needed)

# Its version sets it apart from the real one, which it loads.
add_library(tidemark_simulated_cupti SHARED cupti.cpp)
set_target_properties(tidemark_simulated_cupti PROPERTIES OUTPUT_NAME cupti SOVERSION 0)
target_compile_definitions(tidemark_simulated_cupti PRIVATE
    TIDEMARK_REAL_CUPTI="${TIDEMARK_CUPTI_LIBRARY}")
target_link_libraries(tidemark_simulated_cupti PUBLIC tidemark_simulated_driver)
