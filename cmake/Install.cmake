# What `cmake --install`, CPack and pip deliver. The result can be moved to any prefix.
include(CMakePackageConfigHelpers)

install(TARGETS ${KERF_PROGRAMS})

set(share ${CMAKE_INSTALL_DATADIR})
if(SKBUILD) # in the environment's own prefix, where man and the shells look
  set(share ${SKBUILD_DATA_DIR}/share)
endif()
install(DIRECTORY ${PROJECT_BINARY_DIR}/share/ DESTINATION ${share})
# As in the checkout, so that the manual's links and examples work.
install(FILES README.md DESTINATION ${share}/doc/kerf)
install(DIRECTORY docs testcases DESTINATION ${share}/doc/kerf PATTERN __pycache__ EXCLUDE)

set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.map)
foreach(library IN LISTS KERF_LIBRARIES)
  string(REGEX REPLACE "^kerf_" "" name ${library})
  set_target_properties(${library} PROPERTIES EXPORT_NAME ${name} LINK_DEPENDS ${exports})
  if(NOT SKBUILD) # a wheel cannot hold links
    set_target_properties(${library} PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
  endif()
  target_link_options(${library} PRIVATE LINKER:--version-script=${exports} LINKER:--as-needed)
  install(TARGETS ${library} EXPORT KerfTargets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
endforeach()
file(RELATIVE_PATH libdir_from_bindir ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
kerf_install_unpacked(${CMAKE_INSTALL_LIBDIR}/kerf $ORIGIN/${libdir_from_bindir}/kerf ${KERF_PROGRAMS})
kerf_install_unpacked(${CMAKE_INSTALL_LIBDIR}/kerf $ORIGIN/kerf ${KERF_LIBRARIES})
install(TARGETS kerf_inject kerf_audit kerf_pause DESTINATION ${CMAKE_INSTALL_LIBDIR}/kerf)
kerf_install_unpacked(${CMAKE_INSTALL_LIBDIR}/kerf $ORIGIN kerf_inject)
install(DIRECTORY assert_close/include/ kernels/include/ TYPE INCLUDE)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/Kerf)
install(EXPORT KerfTargets NAMESPACE Kerf:: FILE KerfConfig.cmake DESTINATION ${package_dir})
write_basic_package_version_file(KerfConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/KerfConfigVersion.cmake DESTINATION ${package_dir})

file(RELATIVE_PATH include_from_libdir ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/kerf.pc.in kerf.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/kerf.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_NAME kerf)
set(CPACK_PACKAGE_VENDOR "The Kerf project")
set(CPACK_PACKAGE_CONTACT "The Kerf project" CACHE STRING "The maintainer that the .deb names")
set(CPACK_PACKAGE_DESCRIPTION "assert_close says where a kernel's output is wrong, irdump shows what the compiler
made of it, and autodd shrinks it to a few lines. Also holds an attention library.")
set(CPACK_PACKAGE_FILE_NAME kerf-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "g++, libclang1-19, libclang-common-19-dev, libdlpack-dev")
include(CPack)
