pkg_check_modules(LIBDW REQUIRED IMPORTED_TARGET libdw zlib)

add_library(tidemark_variables STATIC
    call_stack.cpp
    class_definitions.cpp
    global_variables.cpp
    local_variables.cpp
    locations.cpp
    member_paths.cpp
    plain_names.cpp
    scopes.cpp
    variable_names.cpp)
target_link_libraries(tidemark_variables PUBLIC tidemark_symbols PRIVATE PkgConfig::LIBDW)
