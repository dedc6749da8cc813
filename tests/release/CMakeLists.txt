kerf_add_tests()

# The test builds the program itself. This target is for clang-tidy and editors.
add_library(kerf_release_program OBJECT EXCLUDE_FROM_ALL program.c)
target_include_directories(kerf_release_program SYSTEM PRIVATE data)
