# Without root, ./dev unpacks the libraries that the system lacks into .deps. An installation takes copies of
# those along, so that it does not need the checkout.
set(KERF_UNPACKED_ROOT ${PROJECT_SOURCE_DIR}/.deps/root CACHE PATH "Where ./dev unpacks packages")
set(KERF_UNPACKED_LIBRARIES "")
foreach(name jansson pcre2-8 xxhash png16 z zip)
  file(GLOB found ${KERF_UNPACKED_ROOT}/usr/lib/*/lib${name}.so.*)
  list(APPEND KERF_UNPACKED_LIBRARIES ${found})
endforeach()

# kerf_install_unpacked(FOLDER RPATH TARGETS...): RPATH leads from the installed targets to FOLDER.
function(kerf_install_unpacked folder rpath)
  if(KERF_UNPACKED_LIBRARIES)
    install(FILES ${KERF_UNPACKED_LIBRARIES} DESTINATION ${folder})
    set_target_properties(${ARGN} PROPERTIES INSTALL_RPATH ${rpath})
  endif()
endfunction()
