add_executable(tidemark-holding-child holding_child.c)
target_compile_options(tidemark-holding-child PRIVATE -g -fno-builtin -fno-optimize-sibling-calls)
target_link_libraries(tidemark-holding-child PRIVATE Tidemark::client)

tidemark_add_python_tests(job_outputs test_export test_diff)
