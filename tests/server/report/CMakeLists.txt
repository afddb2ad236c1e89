find_package(nlohmann_json REQUIRED)

tidemark_add_test(report_test
    SOURCES report_test.cpp text_test.cpp
    LIBRARIES tidemark_report tidemark_session tidemark_text tidemark_server_fixtures
              nlohmann_json::nlohmann_json)
