# Part of ./dev: what each command needs.

# CUDA 13.0, the version that the test cases were recorded with.
compiler_wheels=(nvidia-cuda-nvcc==13.0.88 nvidia-nvvm==13.0.88 nvidia-cuda-crt==13.0.88 nvidia-cuda-nvrtc==13.0.88
    nvidia-cuda-runtime==13.0.96 nvidia-cuda-cccl==13.0.85)
# The newest, since they also read what older compilers wrote.
binary_tool_wheels=('nvidia-cuda-nvdisasm>=13,<14' 'nvidia-cuda-cuobjdump>=13,<14')
libclang_versions=(19 20 18 21 17 16)

# need_libraries [PROBE:PACKAGE...]: what any build needs, and more.
need_libraries() {
    need_packages gcc:gcc stdio.h:libc6-dev pkg-config:pkg-config libpcre2-8.pc:libpcre2-dev jansson.pc:libjansson-dev \
        libxxhash.pc:libxxhash-dev libpng.pc:libpng-dev libzip.pc:libzip-dev dlpack/dlpack.h:libdlpack-dev \
        libiberty/demangle.h:libiberty-dev "$@"
}

need_build_tools() {
    need_libraries g++:g++ cmake:cmake ninja:ninja-build check.pc:check
    want_libclang
}

need_test_tools() {
    need_packages jq:jq ps:procps
    want_test_programs
    want_torch
    want_transformers
}

has_torch() {
    "$1" -c 'import importlib.metadata as m; assert [int(n) for n in m.version("torch").split(".")[:2]] >= [2, 4]' 2>/dev/null
}

# Sets KERF_PYTHON to an interpreter with PyTorch 2.4 or later, without which a few tests are skipped. PyPI's build
# brings gigabytes of CUDA with it, so a CPU build comes from conda-forge or Debian.
want_torch() {
    local python
    for python in "${KERF_PYTHON:-python3}" "$deps/torch/bin/python" /usr/bin/python3; do
        if has_torch "$python"; then
            export KERF_PYTHON=$python
            return
        fi
    done
    [ "${KERF_INSTALL:-}" != never ] || return 0
    if has micromamba; then
        say "Fetching PyTorch for the CPU"
        micromamba create --quiet --yes --prefix "$deps/torch" --override-channels --channel conda-forge \
            'pytorch>=2.4=cpu_generic*' python=3.12 numpy pip pytest >&2 || die "micromamba could not fetch PyTorch"
        export KERF_PYTHON=$deps/torch/bin/python
    elif may_install && choose_apt && [ ${#apt_options[@]} = 0 ] &&
        apt-get -qq --simulate satisfy 'python3-torch (>= 2.4)' >/dev/null 2>&1; then
        install_packages python3-torch python3-pytest
        export KERF_PYTHON=/usr/bin/python3
    else
        say "The tests that need PyTorch will be skipped; install micromamba, or set KERF_PYTHON"
    fi
}

# Only into the Python that was fetched for the tests.
want_transformers() {
    [ "${KERF_PYTHON:-}" = "$deps/torch/bin/python" ] && [ "${KERF_INSTALL:-}" != never ] || return 0
    "$KERF_PYTHON" -m pip install --quiet --root-user-action ignore --disable-pip-version-check --no-compile \
        transformers==5.17.0 >&2 || die "pip could not fetch transformers"
}

# These serve a few tests, which are skipped without them. None is worth unpacking without root.
want_test_programs() {
    local version entry wanted=()
    for entry in zsh:zsh fish:fish groff:groff-base srun:slurm-wlm; do has "${entry%:*}" || wanted+=("${entry#*:}"); done
    # Ubuntu's Chromium is a snap.
    if ! has chromium && grep -qsx ID=debian /etc/os-release; then wanted+=(chromium); fi
    if version=$(libclang_version) && ! has "clang++-$version"; then wanted+=("clang-$version"); fi
    if [ -n "$version" ] && ! has "llc-$version"; then wanted+=("llvm-$version"); fi
    if [ ${#wanted[@]} = 0 ] || ! may_install; then return; fi
    choose_apt
    if [ ${#apt_options[@]} = 0 ]; then install_packages "${wanted[@]}"; fi
}

libclang_version() {
    local version prefix
    for version in "${libclang_versions[@]}"; do
        for prefix in "" "$local_root"; do
            if compgen -G "$prefix/usr/lib/llvm-$version/lib/clang/*/include/stddef.h" >/dev/null &&
                compgen -G "$prefix/usr/lib/*/libclang-$version.so*" >/dev/null; then
                echo "$version"
                return
            fi
        done
    done
    return 1
}

# Without it, only autodd's semantic passes are lost.
want_libclang() {
    local version
    if libclang_version >/dev/null || [ -e "$deps/no-libclang" ] || ! may_install; then return; fi
    for version in "${libclang_versions[@]}"; do
        if is_available "libclang1-$version"; then
            install_packages "libclang1-$version" "libclang-common-$version-dev"
            return
        fi
    done
    say "This system offers no libclang 16 or later, so autodd will do without its semantic passes"
    mkdir -p "$deps" && touch "$deps/no-libclang"
}

# Looks where common/toolchain/cuda.h says that the programs do, but for .deps.
find_cuda_tool() {
    local root
    if [ -z "${KERF_CUDA:-}" ] && command -v "$1"; then return; fi
    local roots=("${CUDA_HOME:-}" "${CUDA_PATH:-}" "${CONDA_PREFIX:-}" /usr/local/cuda /opt/cuda /usr/local/cuda-*)
    if [ -n "${KERF_CUDA:-}" ]; then roots=("$KERF_CUDA"); fi
    for root in "${roots[@]}"; do
        if [ -n "$root" ] && [ -x "$root/bin/$1" ]; then
            echo "$root/bin/$1"
            return
        fi
    done
    return 1
}

# Kerf needs 12.1 or later.
is_recent_nvcc() {
    [[ $("$1" --version) =~ release\ ([0-9]+)\.([0-9]+) ]] && ((BASH_REMATCH[1] * 100 + BASH_REMATCH[2] >= 1201))
}

fetch_cuda() {
    need_wheels wheels "$@"
    ln -sfn wheels/nvidia/cu13 "$deps/cuda"
    # The packages lack the names that a toolkit has, and that nvcc links with.
    if [ -d "$deps/cuda/lib" ]; then
        ln -sfn lib "$deps/cuda/lib64"
        ln -sf libcudart.so.13 "$deps/cuda/lib/libcudart.so"
    fi
    PATH=$deps/cuda/bin:$PATH
}

need_cuda() {
    local nvcc
    if nvcc=$(find_cuda_tool nvcc) && is_recent_nvcc "$nvcc"; then
        has nvcc && [ -z "${KERF_CUDA:-}" ] || PATH=$(dirname "$nvcc"):$PATH
        if { find_cuda_tool nvdisasm && find_cuda_tool cuobjdump; } >/dev/null; then return; fi
        if [ -x "$deps/cuda/bin/nvdisasm" ] && [ -x "$deps/cuda/bin/cuobjdump" ]; then
            PATH=$PATH:$deps/cuda/bin
        elif [ "${KERF_INSTALL:-}" != never ] && [ "$nvcc" -ef "$deps/cuda/bin/nvcc" ]; then
            fetch_cuda "${compiler_wheels[@]}" "${binary_tool_wheels[@]}"
        elif [ "${KERF_INSTALL:-}" != never ]; then
            fetch_cuda "${binary_tool_wheels[@]}"
        fi
    elif [ -n "${KERF_CUDA:-}" ]; then
        die "KERF_CUDA names $KERF_CUDA, which holds no nvcc of version 12.1 or later"
    elif [ "${KERF_INSTALL:-}" != never ] || [ -x "$deps/cuda/bin/nvcc" ]; then
        fetch_cuda "${compiler_wheels[@]}" "${binary_tool_wheels[@]}"
    fi
}

# Sets fuzz_compiler to a clang that has libFuzzer.
need_fuzz_tools() {
    local attempt version
    for attempt in installed after_installing; do
        for fuzz_compiler in clang $(printf 'clang-%s ' "${libclang_versions[@]}"); do
            if echo 'int LLVMFuzzerTestOneInput(void) { return 0; }' |
                "$fuzz_compiler" -x c -fsanitize=fuzzer,address -o /dev/null - 2>/dev/null; then
                return
            fi
        done
        [ $attempt = installed ] || die "clang cannot link with -fsanitize=fuzzer"
        need_packages clang:clang
        version=$(clang -dumpversion)
        install_packages "libclang-rt-${version%%.*}-dev"
    done
}
