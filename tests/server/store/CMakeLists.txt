# Optimised, unlike the tests, since it writes millions of events.
add_library(store_test_support STATIC naive_answers.cpp random_app.cpp stream_writer.cpp)
target_include_directories(store_test_support PUBLIC .)
target_link_libraries(store_test_support PUBLIC tidemark_query)

tidemark_add_test(store_test
    SOURCES model_test.cpp presentation_test.cpp resident_test.cpp scan_test.cpp sequence_test.cpp
            timeline_test.cpp views_test.cpp
    LIBRARIES store_test_support)
