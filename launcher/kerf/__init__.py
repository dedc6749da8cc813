"""Where pip has put Kerf's programs, libraries and headers, and NVIDIA's compiler."""

import os

# Not pathlib, whose import would delay each start of a program.
PREFIX = os.path.dirname(os.path.abspath(__file__))
CUDA = os.path.join(os.path.dirname(PREFIX), "nvidia", "cu13")


def has_own_compiler() -> bool:
    return os.path.exists(f"{CUDA}/bin/nvcc")
