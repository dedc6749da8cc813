"""`eval "$(python -m kerf)"` shows this installation to a shell's own compilers, debuggers and builds."""

import shlex

from kerf import CUDA, PREFIX, has_own_compiler

folders = [("PATH", f"{PREFIX}/bin"), ("CMAKE_PREFIX_PATH", PREFIX), ("PKG_CONFIG_PATH", f"{PREFIX}/lib/pkgconfig")]
for variable, folder in folders:
    print(f'export {variable}={shlex.quote(folder)}"${{{variable}:+:${variable}}}"')
if has_own_compiler():  # behind a toolkit that is there already, as the programs take them
    for variable, folder in [("PATH", f"{CUDA}/bin"), ("LIBRARY_PATH", f"{CUDA}/lib")]:
        print(f'export {variable}="${{{variable}:+${variable}:}}"{shlex.quote(folder)}')
