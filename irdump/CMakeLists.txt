file(GLOB_RECURSE sources CONFIGURE_DEPENDS analysis/*.c built/*.c dump/*.c listing/*.c stages/*.c text/*.c views/*.c)
add_library(kerf_irdump STATIC ${sources})
target_link_libraries(kerf_irdump PUBLIC kerf_replay PkgConfig::ZIP)

file(GLOB page_files CONFIGURE_DEPENDS views/page/*)
kerf_embed(kerf_irdump page_files ${CMAKE_CURRENT_SOURCE_DIR}/views/page ${page_files})

add_executable(irdump main.c)
target_link_libraries(irdump PRIVATE kerf_irdump)
add_dependencies(irdump kerf_inject kerf_audit)
kerf_print_pages(irdump)
