# kerf_assert_close_static  for Kerf's own programs and tests
# kerf_assert_close         the shared library
# kerf_tensor_files         the readers of files, which only the command needs
# assert_close              the command
file(GLOB sources CONFIGURE_DEPENDS *.c compare/*.c files/npy.c report/*.c)
list(FILTER sources EXCLUDE REGEX "/main\\.c$")

add_library(kerf_assert_close_objects OBJECT ${sources})
target_link_libraries(kerf_assert_close_objects PUBLIC kerf_common)
# A fused multiply-add would round differently from PyTorch.
target_compile_options(kerf_assert_close_objects PRIVATE -ffp-contract=off -fno-trapping-math -fopenmp-simd
  $<$<NOT:$<OR:$<BOOL:${KERF_SANITIZE}>,$<CONFIG:Debug>>>:-O3>)

add_library(kerf_assert_close_static STATIC $<TARGET_OBJECTS:kerf_assert_close_objects>)
target_include_directories(kerf_assert_close_static PUBLIC include)
target_link_libraries(kerf_assert_close_static PUBLIC kerf_common)

add_library(kerf_assert_close SHARED $<TARGET_OBJECTS:kerf_assert_close_objects>)
target_include_directories(kerf_assert_close PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(kerf_assert_close PRIVATE kerf_common)

pkg_check_modules(ZIP REQUIRED IMPORTED_TARGET GLOBAL libzip)
file(GLOB_RECURSE readers CONFIGURE_DEPENDS files/*.c)
list(REMOVE_ITEM readers ${sources})
add_library(kerf_tensor_files STATIC ${readers})
target_link_libraries(kerf_tensor_files PUBLIC kerf_assert_close_static PRIVATE PkgConfig::ZIP)

pkg_check_modules(PNG REQUIRED IMPORTED_TARGET libpng)
add_executable(assert_close main.c cli/image.c cli/options.c)
target_link_libraries(assert_close PRIVATE kerf_tensor_files PkgConfig::PNG)
kerf_print_pages(assert_close)
