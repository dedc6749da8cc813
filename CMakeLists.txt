cmake_minimum_required(VERSION 3.21)
project(Kerf VERSION 0.1.0 LANGUAGES C DESCRIPTION "A toolkit for people who write CUDA kernels")

option(KERF_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(KERF_TESTS "Build the tests" ON)

include(GNUInstallDirs)
include(cmake/Settings.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Embed.cmake)

add_subdirectory(common)
add_subdirectory(assert_close)
add_subdirectory(autodd)
add_subdirectory(irdump)
add_subdirectory(kernels)

# All that is installed, without the tests.
add_custom_target(programs)
foreach(target autodd irdump assert_close kerf-attn kerf_assert_close kerf_attention)
  if(TARGET ${target})
    add_dependencies(programs ${target})
  endif()
endforeach()

if(KERF_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
