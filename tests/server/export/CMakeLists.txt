add_executable(tidemark-exported exported_app.cpp)
target_link_libraries(tidemark-exported PRIVATE Tidemark::client)

tidemark_add_test(export_test
    SOURCES export_test.cpp
    LIBRARIES store_test_support tidemark_output tidemark_test_support)
target_include_directories(export_test PRIVATE ../store)

foreach(group Formats Failures)
    add_test(NAME Exports.${group}
        COMMAND python3 -X utf8 ${CMAKE_CURRENT_SOURCE_DIR}/read_exports.py $<TARGET_FILE:tidemark_cli>
                $<TARGET_FILE:tidemark-exported> ${PROJECT_SOURCE_DIR}/docs/reference/export.md ${group})
endforeach()
