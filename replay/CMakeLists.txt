# kerf_replay  bundles, and recording, running and exporting them, for Kerf's programs and tests
# kerf_inject  what the driver loads into a recorded program
# kerf_audit   what the dynamic linker loads into it
# kerf-replay  the command
file(GLOB sources CONFIGURE_DEPENDS bundle/*.c export/*.c record/*.c run/*.c)
add_library(kerf_replay STATIC ${sources})
kerf_embed(kerf_replay export_files ${CMAKE_CURRENT_SOURCE_DIR}/export ${CMAKE_CURRENT_SOURCE_DIR}/export/harness.cuh)
target_link_libraries(kerf_replay PUBLIC kerf_assert_close_static)

file(GLOB inject_sources CONFIGURE_DEPENDS inject/*.c)
add_library(kerf_inject MODULE ${inject_sources})
kerf_embed(kerf_inject inject_files ${CMAKE_CURRENT_SOURCE_DIR}/inject ${CMAKE_CURRENT_SOURCE_DIR}/inject/ask.py)
target_link_libraries(kerf_inject PRIVATE kerf_replay)
target_link_options(kerf_inject PRIVATE LINKER:--exclude-libs,ALL LINKER:--as-needed LINKER:-z,defs)

# An auditor has a C library of its own, where no sanitizer can run.
add_library(kerf_audit MODULE audit/nvrtc_audit.c)
target_include_directories(kerf_audit PRIVATE ${PROJECT_SOURCE_DIR} ${XXHASH_INCLUDE_DIRS})
target_compile_options(kerf_audit PRIVATE -fno-sanitize=all)
target_link_options(kerf_audit PRIVATE -fno-sanitize=all)

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.c)
add_executable(kerf-replay main.c ${cli_sources})
target_link_libraries(kerf-replay PRIVATE kerf_replay)
add_dependencies(kerf-replay kerf_inject kerf_audit)
kerf_print_pages(kerf-replay)
