add_executable(tidemark-planted planted_app.cpp)
target_link_libraries(tidemark-planted PRIVATE Tidemark::client)

tidemark_add_test(findings_test
    SOURCES growth_test.cpp load_test.cpp planted_test.cpp what_if_test.cpp
    LIBRARIES store_test_support tidemark_analysis tidemark_test_support)
target_include_directories(findings_test PRIVATE ../store)
target_compile_definitions(findings_test PRIVATE TIDEMARK_PLANTED="$<TARGET_FILE:tidemark-planted>")
add_dependencies(findings_test tidemark-planted)
