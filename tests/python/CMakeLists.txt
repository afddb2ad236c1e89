tidemark_add_python_tests(python
    test_module test_hooks test_torch.Training test_torch.Watching test_torch.Ranks)
