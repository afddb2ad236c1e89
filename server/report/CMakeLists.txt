find_package(nlohmann_json REQUIRED)

add_library(tidemark_report STATIC
    answers.cpp
    json_report.cpp
    json_writer.cpp
    page.cpp
    stack_lines.cpp
    text_report.cpp)
target_link_libraries(tidemark_report
    PUBLIC tidemark_server_base
    PRIVATE tidemark_query tidemark_text nlohmann_json::nlohmann_json)
