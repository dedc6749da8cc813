# The bare instructions of PTX or SASS on stdin, found without irdump's own parsers.
ptx_instructions() { sed -e '/\.section/,$d' -e 's|\s*//.*||' | grep -vE '^\s*(\.loc\s|\.file|$)'; }
sass_instructions() { grep -E '^\s+/\*[0-9a-f]+\*/' | sed -E 's/\.L_x_[0-9]+/LABEL/'; }
