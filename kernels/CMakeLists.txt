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
