# kerf_attention_static  for kerf-attn and the tests, which also use its inner headers
# kerf_attention         the shared library
# kerf_attention_suite   the reference, and kerf-attn without its main()
# kerf-attn              the command
file(GLOB_RECURSE host_sources CONFIGURE_DEPENDS host/*.c)
file(GLOB_RECURSE device_files CONFIGURE_DEPENDS device/*.h device/*.cuh device/*.cu)

add_library(kerf_attention_objects OBJECT ${host_sources})
kerf_embed(kerf_attention_objects device_files ${CMAKE_CURRENT_SOURCE_DIR}/device ${device_files})
target_include_directories(kerf_attention_objects PRIVATE include)
target_link_libraries(kerf_attention_objects PUBLIC kerf_common)

add_library(kerf_attention_static STATIC $<TARGET_OBJECTS:kerf_attention_objects>)
target_include_directories(kerf_attention_static PUBLIC include)
target_link_libraries(kerf_attention_static PUBLIC kerf_common)

add_library(kerf_attention SHARED $<TARGET_OBJECTS:kerf_attention_objects>)
target_include_directories(kerf_attention PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(kerf_attention PRIVATE kerf_common)

file(GLOB_RECURSE suite_sources CONFIGURE_DEPENDS reference/*.c cli/*.c)
list(FILTER suite_sources EXCLUDE REGEX "/main\\.c$")
file(GLOB reference_sources CONFIGURE_DEPENDS reference/*.c)
if(NOT KERF_SANITIZE)
  set_source_files_properties(${reference_sources} PROPERTIES COMPILE_OPTIONS "-O3;-fno-trapping-math")
endif()
set(tables ${PROJECT_SOURCE_DIR}/testcases/attention)
file(GLOB_RECURSE table_files CONFIGURE_DEPENDS ${tables}/*.cases)

add_library(kerf_attention_suite STATIC ${suite_sources})
kerf_embed(kerf_attention_suite kerf_case_tables ${tables} ${table_files})
file(GLOB python_files CONFIGURE_DEPENDS python/kerf_runner/*.py python/kerf_adapters/*.py)
kerf_embed(kerf_attention_suite kerf_python_files ${CMAKE_CURRENT_SOURCE_DIR}/python ${python_files})
target_link_libraries(kerf_attention_suite PUBLIC kerf_attention_static kerf_replay)

add_executable(kerf-attn cli/main.c)
target_link_libraries(kerf-attn PRIVATE kerf_attention_suite)
kerf_print_pages(kerf-attn)
