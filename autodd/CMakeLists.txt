# kerf_autodd  everything but main(), for the tests too
# kerf_pause   what it preloads into nvcc's front ends
# autodd       the command
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/autodd/(main|testers/local/pause/pause)\\.c$")

add_library(kerf_autodd STATIC ${sources})
kerf_embed(kerf_autodd autodd_files ${CMAKE_CURRENT_SOURCE_DIR}/testers/local ${CMAKE_CURRENT_SOURCE_DIR}/testers/local/gate.inc
  ${CMAKE_CURRENT_SOURCE_DIR}/testers/local/guest.inc ${CMAKE_CURRENT_SOURCE_DIR}/testers/local/fork_server.py)
set(python ${CMAKE_CURRENT_SOURCE_DIR}/languages/python/analysis)
kerf_embed(kerf_autodd python_scripts ${python} ${python}/parse.py ${python}/observe.py)
set(values ${CMAKE_CURRENT_SOURCE_DIR}/languages/cuda/values)
kerf_embed(kerf_autodd value_files ${values} ${values}/recorder.inc)
target_link_libraries(kerf_autodd PUBLIC kerf_replay)

# No sanitizer can run in a program that was built without one.
add_library(kerf_pause MODULE testers/local/pause/pause.c)
target_include_directories(kerf_pause PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(kerf_pause PRIVATE -fno-sanitize=all)
target_link_options(kerf_pause PRIVATE -fno-sanitize=all)
target_link_libraries(kerf_pause PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(kerf_autodd kerf_pause)

add_executable(autodd main.c)
target_link_libraries(autodd PRIVATE kerf_autodd)
add_dependencies(autodd kerf_inject kerf_audit)
kerf_print_pages(autodd)
