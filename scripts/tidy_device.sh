#!/usr/bin/env bash
# Part of ./dev lint: runs clang-tidy on one of the attention kernels, with the #defines of a usual variant.
set -euo pipefail

case $1 in
*/forward/portable.cu) variant='causal alibi page=16 tuning=kernel=portable' ;;
*/forward/hopper.cu) variant='causal dtype=fp8' ;;
*/forward/latent.cu) variant='heads=64 kv_heads=1 seq_q=1 dim=576 page=64' ;;
*/backward/portable.cu) variant='causal backward tuning=kernel=portable' ;;
*/backward/*) variant='causal backward' ;;
*) variant='heads=8 kv_heads=2 seq_q=1 page=16' ;;
esac
mapfile -t defines < <(build/bin/kerf-attn emit --arch sm_90a --case "$variant" |
    sed -n '/^\/\/ ----/q; s/^#define \([A-Z_]*\) \([^ ]*\).*/-D\1=\2/p')

# A spec's constants leave branches alike and values unread, and offsets within a tile are 32-bit on purpose.
checks=-bugprone-branch-clone,-misc-redundant-expression,-clang-analyzer-deadcode.DeadStores
checks+=,-bugprone-implicit-widening-of-multiplication-result
checks+=,-clang-analyzer-optin.cplusplus.UninitializedObject # registers are set when first needed

# This clang knows no sm_90, so the macros stand in for it.
bash scripts/tidy.sh --checks=$checks "$1" -- \
    -x cuda -std=c++17 --cuda-device-only --cuda-gpu-arch=sm_80 -nocudainc -nocudalib -w \
    -U__CUDA_ARCH__ -D__CUDA_ARCH__=900 -D__CUDA_ARCH_FEAT_SM90_ALL -D__CUDACC__ \
    -include scripts/cuda_builtins.h -I"$PWD" "${defines[@]}"
