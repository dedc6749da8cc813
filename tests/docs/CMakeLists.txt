kerf_add_tests()
