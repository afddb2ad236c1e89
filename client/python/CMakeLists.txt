add_library(tidemark_python STATIC code_object.cpp interpreter.cpp python_stack.cpp)
target_link_libraries(tidemark_python PUBLIC tidemark_stacks)
# It runs inside the app's allocator, as tidemark_stacks does.
target_compile_options(tidemark_python PRIVATE
    -fno-exceptions -fno-builtin -fno-plt -fasynchronous-unwind-tables)
