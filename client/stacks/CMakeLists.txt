add_library(tidemark_stacks STATIC
    binary_stamps.cpp
    cfi.cpp
    earlier_call.cpp
    eh_frame.cpp
    elf_image.cpp
    expression.cpp
    full_unwind.cpp
    machine.cpp
    rule.cpp
    stack_memo.cpp
    stack_memory.cpp
    unwinder.cpp)
target_link_libraries(tidemark_stacks PUBLIC tidemark_client_headers)
# It runs inside the app's allocator: no C++ runtime, no loop turned into a call that a sanitizer
# intercepts, and no lazy binding, which takes kilobytes of stack. It unwinds its own frames too.
target_compile_options(tidemark_stacks PRIVATE
    -fno-exceptions -fno-builtin -fno-plt -fasynchronous-unwind-tables)
# Keeps moveFrame to single words.
set_source_files_properties(unwinder.cpp PROPERTIES COMPILE_OPTIONS -fno-tree-slp-vectorize)
