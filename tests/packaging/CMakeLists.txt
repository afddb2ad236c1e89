tidemark_add_python_tests(packaging
    test_prefix test_pages test_debian test_linking.Installed test_linking.Fetched)
set_tests_properties(packaging.test_linking.Fetched PROPERTIES PROCESSORS 2)
