kerf_add_tests(kerf_irdump)
