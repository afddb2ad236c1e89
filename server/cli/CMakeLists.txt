find_package(CLI11 REQUIRED)

add_executable(tidemark_cli
    answer_options.cpp
    check_command.cpp
    diff_command.cpp
    export_command.cpp
    import_command.cpp
    list_command.cpp
    main.cpp
    record_command.cpp
    report_command.cpp
    run_command.cpp
    run_summary.cpp
    scan_command.cpp
    symbolize_command.cpp
    view_command.cpp)
set_target_properties(tidemark_cli PROPERTIES OUTPUT_NAME tidemark)
target_link_libraries(tidemark_cli PRIVATE
    tidemark_export tidemark_import tidemark_report tidemark_run tidemark_session tidemark_text CLI11::CLI11)
# Parsing a command line needs no speed, and optimising CLI11 takes long.
set_source_files_properties(main.cpp PROPERTIES
    COMPILE_OPTIONS -O0
    COMPILE_DEFINITIONS TIDEMARK_VERSION="${PROJECT_VERSION}")
