add_executable(tidemark-scenario
    load_scenarios.cpp macro_scenarios.cpp process_scenarios.cpp scenario.cpp)
target_link_libraries(tidemark-scenario PRIVATE Tidemark::client Threads::Threads)

add_executable(tidemark-locking-allocator locking_allocator.cpp)
target_link_libraries(tidemark-locking-allocator PRIVATE Tidemark::client)
