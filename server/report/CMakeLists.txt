find_package(nlohmann_json REQUIRED)

add_library(tidemark_caveats STATIC caveats.cpp)
target_link_libraries(tidemark_caveats PUBLIC tidemark_query PRIVATE tidemark_text)

add_library(tidemark_report STATIC
    answers.cpp
    check.cpp
    check_doubts.cpp
    check_report.cpp
    diff_report.cpp
    filter_words.cpp
    job_report.cpp
    json_answers.cpp
    json_report.cpp
    json_sheet.cpp
    json_tables.cpp
    json_writer.cpp
    leak_summary.cpp
    page.cpp
    question.cpp
    scan_report.cpp
    sheet.cpp
    stack_lines.cpp
    text_devices.cpp
    text_findings.cpp
    text_holders.cpp
    text_leaks.cpp
    text_report.cpp
    text_selection.cpp
    text_tables.cpp)
target_link_libraries(tidemark_report
    PUBLIC tidemark_caveats tidemark_compare tidemark_findings tidemark_leaks
    PRIVATE tidemark_session tidemark_text nlohmann_json::nlohmann_json)
