# What `pip install .` builds: the two libraries, inside the Python package.
add_subdirectory(kernels)
foreach(library kerf_assert_close kerf_attention)
  target_link_options(${library} PRIVATE LINKER:--as-needed)
  install(TARGETS ${library} DESTINATION kerf_attention)
endforeach()
kerf_install_unpacked(kerf_attention $ORIGIN kerf_assert_close kerf_attention)
