# kerf-attn and the shared library again, with the emulator in place of the GPU. Its objects come first, so the
# linker leaves the real plan.c, driver.c and jit.c in their archive.
set(kernels ${PROJECT_SOURCE_DIR}/kernels)
add_library(kerf_emulator OBJECT driver.c functions.c run.c ${kernels}/host/plan.c)
set_source_files_properties(${kernels}/host/plan.c PROPERTIES COMPILE_DEFINITIONS kerf_attn_run=validating_run)
set_source_files_properties(functions.c PROPERTIES COMPILE_DEFINITIONS KERF_SOURCE="${PROJECT_SOURCE_DIR}")
target_link_libraries(kerf_emulator PUBLIC kerf_attention_suite)

add_executable(kerf-attn-emulated ${kernels}/cli/main.c)
add_library(kerf_attention_emulated SHARED)
foreach(target kerf-attn-emulated kerf_attention_emulated)
  target_link_libraries(${target} PRIVATE kerf_emulator)
  set_target_properties(${target} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/emulator
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/emulator)
endforeach()
set_target_properties(kerf-attn-emulated PROPERTIES OUTPUT_NAME kerf-attn)
set_target_properties(kerf_attention_emulated PROPERTIES OUTPUT_NAME kerf_attention)
