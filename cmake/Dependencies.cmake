find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(PCRE2 REQUIRED IMPORTED_TARGET libpcre2-8)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash)

include(CheckIncludeFile)
check_include_file(dlpack/dlpack.h KERF_HAS_DLPACK)
if(NOT KERF_HAS_DLPACK)
  unset(KERF_HAS_DLPACK CACHE) # so that the next run looks again
  message(FATAL_ERROR "dlpack/dlpack.h is missing: install libdlpack-dev, or run ./dev build")
endif()
