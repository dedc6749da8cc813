kerf_add_tests(kerf_replay)

# A driver, CUPTI and a program that uses them, for the tests that have no GPU.
add_library(kerf_mock_driver SHARED mock/driver.c mock/graphs.c mock/kernels.c mock/memory.c mock/cupti.c mock/rest.c)
target_link_libraries(kerf_mock_driver PRIVATE kerf_common)
add_executable(kerf-mock-program mock/program.c)
target_link_libraries(kerf-mock-program PRIVATE kerf_mock_driver kerf_common)
set_target_properties(kerf_mock_driver kerf-mock-program PROPERTIES
  C_VISIBILITY_PRESET default
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/mock
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/mock)
set_target_properties(kerf_mock_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
target_compile_options(kerf_mock_driver PRIVATE -Wno-missing-prototypes)
