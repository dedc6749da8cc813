"""pip's way into the build: scikit-build-core, once the C libraries that the system lacks are unpacked into .deps."""

import os
import subprocess
from typing import Any

from scikit_build_core import build
from scikit_build_core.build import *  # noqa: F403 - the hooks that need no libraries

# Never as root: installing one Python package must not change the system.
UNPACK = """
[ "${KERF_INSTALL:-}" = never ] || KERF_INSTALL=local
if [ "$KERF_INSTALL" = local ] && command -v apt-get >/dev/null; then
    . scripts/packages.sh
    . scripts/toolchain.sh
    need_libraries >&2
fi
env -0
"""


def use_libraries() -> None:
    printed = subprocess.run(["bash", "-ec", UNPACK], stdout=subprocess.PIPE, check=True).stdout
    os.environb.update(entry.partition(b"=")[::2] for entry in printed.split(b"\0") if entry)


def build_wheel(*args: Any, **keywords: Any) -> str:
    use_libraries()
    return build.build_wheel(*args, **keywords)
