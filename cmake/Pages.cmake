# Each program prints its own man page and completions, from its table of options. They go to share/ in the build.
function(kerf_print_page program path)
  set(page ${PROJECT_BINARY_DIR}/share/${path})
  cmake_path(GET page PARENT_PATH folder)
  file(MAKE_DIRECTORY ${folder})
  add_custom_command(TARGET ${program} POST_BUILD COMMAND ${program} ${ARGN} > ${page} BYPRODUCTS ${page})
endfunction()

function(kerf_print_pages program)
  kerf_print_page(${program} man/man1/${program}.1 --man)
  kerf_print_page(${program} bash-completion/completions/${program} --completion bash)
  kerf_print_page(${program} zsh/site-functions/_${program} --completion zsh)
  kerf_print_page(${program} fish/vendor_completions.d/${program}.fish --completion fish)
endfunction()
