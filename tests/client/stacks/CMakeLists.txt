pkg_check_modules(Libunwind REQUIRED IMPORTED_TARGET libunwind)

# The code that is unwound is built as a release is, even when the unwinder is under a sanitizer.
set(release_code -O2 -fomit-frame-pointer -fno-optimize-sibling-calls -fno-sanitize=all)

add_library(stacks_shapes OBJECT shapes.cpp shapes_x86_64.cpp)
target_compile_options(stacks_shapes PRIVATE ${release_code})

function(add_stacks_plugin name frame_size build_id)
    add_library(stacks_plugin_${name} MODULE plugin.c)
    target_compile_definitions(stacks_plugin_${name} PRIVATE FRAME_SIZE=${frame_size})
    target_compile_options(stacks_plugin_${name} PRIVATE ${release_code})
    target_link_options(stacks_plugin_${name} PRIVATE LINKER:-z,lazy,--build-id=${build_id})
    add_dependencies(stacks_test stacks_plugin_${name})
endfunction()

tidemark_add_test(stacks_test
    SOURCES dwarf_test.cpp libraries_test.cpp unwinder_test.cpp witness.cpp
    LIBRARIES tidemark_stacks stacks_shapes PkgConfig::Libunwind)
target_compile_definitions(stacks_test PRIVATE PLUGIN_FOLDER="${CMAKE_LIBRARY_OUTPUT_DIRECTORY}")
# lld writes no unwind rules for the PLT, where libunwind could then only guess.
target_link_options(stacks_test PRIVATE -fuse-ld=bfd LINKER:--build-id=sha1)

add_stacks_plugin(small 24 0x24010203040506070809)
add_stacks_plugin(large 88 0x88010203040506070809)
add_stacks_plugin(small_no_id 24 none)
add_stacks_plugin(large_no_id 88 none)

# A sanitizer's runtime cannot be preloaded into another's program.
if(NOT TIDEMARK_SANITIZE)
    add_library(stacks_malloc_witness MODULE malloc_witness.cpp)
    target_link_libraries(stacks_malloc_witness PRIVATE tidemark_stacks PkgConfig::Libunwind)
    target_sources(stacks_test PRIVATE real_programs_test.cpp)
    target_link_libraries(stacks_test PRIVATE tidemark_test_support)
    target_compile_definitions(stacks_test PRIVATE
        MALLOC_WITNESS="$<TARGET_FILE:stacks_malloc_witness>")
    add_dependencies(stacks_test stacks_malloc_witness)
endif()
