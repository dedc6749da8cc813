# kerf_add_fuzzer(NAME LIBRARIES...) builds NAME_fuzz.c. Outside the fuzz preset it is only compiled, so that
# it keeps up with the code.
add_custom_target(fuzzers)
function(kerf_add_fuzzer name)
  if(KERF_FUZZ)
    add_executable(fuzz_${name} ${name}_fuzz.c)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(fuzz_${name} OBJECT ${name}_fuzz.c)
  endif()
  target_link_libraries(fuzz_${name} PRIVATE ${ARGN})
  add_dependencies(fuzzers fuzz_${name})
endfunction()

kerf_add_fuzzer(lexer kerf_common)
kerf_add_fuzzer(tensor kerf_tensor_files)
kerf_add_fuzzer(listing kerf_irdump)
kerf_add_fuzzer(passes kerf_autodd)
