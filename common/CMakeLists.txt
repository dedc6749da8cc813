file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(kerf_common STATIC ${sources})
file(GLOB shells CONFIGURE_DEPENDS options/shells/*)
kerf_embed(kerf_common completion_scripts ${CMAKE_CURRENT_SOURCE_DIR}/options/shells ${shells})
file(RELATIVE_PATH private_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/kerf)
set_source_files_properties(base/own_library.c PROPERTIES COMPILE_DEFINITIONS KERF_PRIVATE_LIBRARIES="${private_libraries}")
target_include_directories(kerf_common PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(kerf_common
  PUBLIC PkgConfig::PCRE2 PkgConfig::JANSSON PkgConfig::XXHASH Threads::Threads ${CMAKE_DL_LIBS} m iberty)
