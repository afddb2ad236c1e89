find_package(nlohmann_json REQUIRED)

foreach(app tidemark-resident tidemark-resident-static)
    add_executable(${app} apps/resident.c)
    target_compile_options(${app} PRIVATE -g -O1 -fno-builtin)
    target_link_libraries(${app} PRIVATE Threads::Threads)
endforeach()
target_link_options(tidemark-resident-static PRIVATE -static)
add_executable(tidemark-copies apps/copies.c)
target_compile_options(tidemark-copies PRIVATE -g -O1 -fno-builtin)

tidemark_add_test(resident_test
    SOURCES breakdown_test.cpp census_test.cpp copies_test.cpp
    LIBRARIES tidemark_host tidemark_scenarios nlohmann_json::nlohmann_json)
target_compile_definitions(resident_test PRIVATE
    TIDEMARK_COMMAND="$<TARGET_FILE:tidemark_cli>"
    TIDEMARK_COPIES="$<TARGET_FILE:tidemark-copies>"
    TIDEMARK_RESIDENT="$<TARGET_FILE:tidemark-resident>"
    TIDEMARK_RESIDENT_STATIC="$<TARGET_FILE:tidemark-resident-static>")
add_dependencies(resident_test tidemark_cli tidemark-copies tidemark-resident tidemark-resident-static)
