set(variables
    TIDEMARK_TEST_COMMAND=$<TARGET_FILE:tidemark_cli>
    TIDEMARK_TEST_TORCH_PYTHON=${TIDEMARK_TEST_TORCH_PYTHON})
foreach(test test_module test_hooks test_torch.Training test_torch.Watching test_torch.Ranks)
    add_test(NAME python.${test}
        COMMAND python3 -B -m unittest --verbose ${test}
        WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
    set_tests_properties(python.${test} PROPERTIES
        ENVIRONMENT "${variables}"
        SKIP_REGULAR_EXPRESSION "(OK|NO TESTS RAN) \\(skipped=")
endforeach()
