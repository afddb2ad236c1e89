find_package(nlohmann_json REQUIRED)

tidemark_add_test(report_test
    SOURCES check_test.cpp compare_test.cpp leaks_test.cpp many_stacks_test.cpp report_test.cpp
            joined_rows_test.cpp json_writer_test.cpp resident_test.cpp shown_stacks_test.cpp
            text_test.cpp verdicts_test.cpp
    LIBRARIES tidemark_output tidemark_server_fixtures store_test_support nlohmann_json::nlohmann_json)
target_include_directories(report_test PRIVATE ../store)
