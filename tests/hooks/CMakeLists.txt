find_package(nlohmann_json REQUIRED)
find_library(jemalloc_shared jemalloc REQUIRED)
find_library(jemalloc_static libjemalloc_pic.a REQUIRED)
find_library(tcmalloc_shared tcmalloc_minimal REQUIRED)
find_library(tcmalloc_static libtcmalloc_minimal.a REQUIRED)
find_library(mimalloc_shared mimalloc REQUIRED)

# A copy of jemalloc as Rust programs have it: with a prefix, beside glibc's malloc.
foreach(function malloc calloc realloc free posix_memalign aligned_alloc memalign valloc mallctl
                 malloc_usable_size mallocx rallocx xallocx sallocx dallocx sdallocx nallocx)
    list(APPEND renamings --redefine-sym ${function}=some_${function})
endforeach()
set(jemalloc_prefixed ${CMAKE_CURRENT_BINARY_DIR}/libprefixed.a)
add_custom_command(OUTPUT ${jemalloc_prefixed}
    COMMAND ${CMAKE_OBJCOPY} ${renamings} ${jemalloc_static} ${jemalloc_prefixed}
    COMMAND ${CMAKE_AR} d ${jemalloc_prefixed} jemalloc_cpp.pic.o
    VERBATIM)
add_custom_target(tidemark_prefix_jemalloc DEPENDS ${jemalloc_prefixed})
add_library(tidemark_prefixed_jemalloc INTERFACE)
target_link_libraries(tidemark_prefixed_jemalloc INTERFACE ${jemalloc_prefixed} Threads::Threads)
add_dependencies(tidemark_prefixed_jemalloc tidemark_prefix_jemalloc)

tidemark_add_test(hooks_test
    SOURCES allocators_test.cpp function_start_test.cpp
    LIBRARIES tidemark_host tidemark_scenarios nlohmann_json::nlohmann_json)
target_compile_definitions(hooks_test PRIVATE
    TIDEMARK_COMMAND="$<TARGET_FILE:tidemark_cli>"
    TIDEMARK_HOOKS_APPS="${CMAKE_CURRENT_BINARY_DIR}")

foreach(api jemalloc prefixed inlined tcmalloc mimalloc glibc)
    string(TOUPPER ${api} macro)
    add_library(tidemark-uses-${api} OBJECT apps/uses_allocator.cpp)
    target_compile_definitions(tidemark-uses-${api} PRIVATE USES_${macro})
    target_compile_options(tidemark-uses-${api} PRIVATE -g -O1 -fPIC -fno-builtin
        -fsized-deallocation)
endforeach()
target_compile_definitions(tidemark-uses-inlined PRIVATE USES_PREFIXED)

# Builds the program or plug-in NAME, which calls the functions of API in the libraries that follow.
function(tidemark_add_allocator_user name api)
    if(name MATCHES "\\.so$")
        add_library(tidemark-${name} MODULE)
    else()
        add_executable(tidemark-${name})
    endif()
    target_link_libraries(tidemark-${name} PRIVATE tidemark-uses-${api} ${ARGN} Threads::Threads)
    set_target_properties(tidemark-${name} PROPERTIES OUTPUT_NAME ${name} PREFIX "" SUFFIX ""
        RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}
        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
    add_dependencies(hooks_test tidemark-${name})
endfunction()

tidemark_add_allocator_user(shared_jemalloc jemalloc ${jemalloc_shared})
tidemark_add_allocator_user(static_jemalloc jemalloc ${jemalloc_static})
tidemark_add_allocator_user(prefixed_jemalloc prefixed tidemark_prefixed_jemalloc)
tidemark_add_allocator_user(inlined_jemalloc inlined tidemark_prefixed_jemalloc)
tidemark_add_allocator_user(shared_tcmalloc tcmalloc ${tcmalloc_shared})
tidemark_add_allocator_user(static_tcmalloc tcmalloc ${tcmalloc_static})
tidemark_add_allocator_user(shared_mimalloc mimalloc ${mimalloc_shared})
tidemark_add_allocator_user(mimalloc.so mimalloc ${mimalloc_shared})
tidemark_add_allocator_user(glibc.so glibc)
# Without the usual start-up code, nothing tells that it has been loaded.
tidemark_add_allocator_user(unannounced.so prefixed tidemark_prefixed_jemalloc)
target_link_options(tidemark-unannounced.so PRIVATE LINKER:-init=doNothing)
tidemark_add_allocator_user(prefixed.so prefixed tidemark_prefixed_jemalloc)

add_executable(tidemark-plug-in-host apps/plug_in_host.cpp)
target_compile_options(tidemark-plug-in-host PRIVATE -g -fno-builtin)
target_link_libraries(tidemark-plug-in-host PRIVATE Threads::Threads)
set_target_properties(tidemark-plug-in-host PROPERTIES OUTPUT_NAME plug_in_host
    RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_dependencies(hooks_test tidemark_cli tidemark-plug-in-host)
