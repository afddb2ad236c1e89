find_package(nlohmann_json REQUIRED)

add_library(tidemark_caveats STATIC caveats.cpp)
target_link_libraries(tidemark_caveats PUBLIC tidemark_query PRIVATE tidemark_text)

add_library(tidemark_report STATIC
    answers.cpp
    json_report.cpp
    json_writer.cpp
    leak_summary.cpp
    page.cpp
    stack_lines.cpp
    text_report.cpp)
target_link_libraries(tidemark_report
    PUBLIC tidemark_caveats tidemark_leaks
    PRIVATE tidemark_session tidemark_text nlohmann_json::nlohmann_json)
