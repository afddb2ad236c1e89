tidemark_add_test(python_sources_test SOURCES sources_test.cpp LIBRARIES tidemark_collector)

# An interpreter cannot load a client that was built with a sanitizer.
if(NOT TIDEMARK_TEST_RUN)
    return()
endif()
find_package(nlohmann_json REQUIRED)

add_library(fake_python MODULE fake_python.c)

tidemark_add_test(python_test
    SOURCES python_test.cpp
    LIBRARIES tidemark_scenarios nlohmann_json::nlohmann_json)
target_compile_definitions(python_test PRIVATE
    TIDEMARK_CLIENT="$<TARGET_FILE:tidemark_client>"
    TIDEMARK_COMMAND="$<TARGET_FILE:tidemark_cli>"
    TIDEMARK_FAKE_PYTHON="$<TARGET_FILE:fake_python>"
    TIDEMARK_HELLO="$<TARGET_FILE:tidemark-hello>")
add_dependencies(python_test fake_python tidemark_cli tidemark_client tidemark-hello)
