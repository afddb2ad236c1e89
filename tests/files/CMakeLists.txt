tidemark_add_python_tests(files
    test_rule.Replacing test_rule.Modes test_rule.Streams test_rule.OtherUsers test_rule.Mounts
    test_rule.Filters test_vanishing test_build_ids)
