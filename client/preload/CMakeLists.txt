# new_blocks.cpp comes before malloc_hooks.cpp, because clang's SSE header declares posix_memalign in a
# way that must not follow its definition.
add_library(tidemark_preload MODULE
    new_blocks.cpp
    allocator_copies.cpp attachment.cpp entry_hooks.cpp
    exec_hooks.cpp exit_hooks.cpp fiber_hooks.cpp host.cpp malloc_hooks.cpp mapping_hooks.cpp
    new_hooks.cpp next.cpp scan_facts.cpp scan_request.cpp signal_hooks.cpp teardown_watch.cpp
    leaving_pages.cpp shared_objects.cpp wait_hooks.cpp
    ../torch/allocator_hooks.cpp ../torch/c10.cpp ../torch/operator_observer.cpp)
target_include_directories(tidemark_preload PRIVATE ../include)
target_compile_definitions(tidemark_preload PRIVATE TIDEMARK_VERSION="${PROJECT_VERSION}")
# Linked as C, so that any use of the C++ runtime fails to build.
set_target_properties(tidemark_preload PROPERTIES
    OUTPUT_NAME tidemark-preload
    LINKER_LANGUAGE C
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR}/tidemark
    LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set(CMAKE_CXX_IMPLICIT_LINK_LIBRARIES "")
target_compile_options(tidemark_preload PRIVATE
    -fno-exceptions -fno-rtti -fno-builtin -fasynchronous-unwind-tables -ftls-model=initial-exec)
target_link_libraries(tidemark_preload PRIVATE tidemark_recorder)
target_link_options(tidemark_preload PRIVATE
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
    LINKER:-z,separate-code,-z,now,-z,defs,--gc-sections,--wrap=mmap,--wrap=munmap)
# glibc declares that exec is given no null pointer, but Linux takes some, and programs pass them.
set_source_files_properties(exec_hooks.cpp PROPERTIES COMPILE_OPTIONS -fno-delete-null-pointer-checks)
