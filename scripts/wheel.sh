# Part of ./dev: the wheel that runs on any Linux from this glibc on, which is the oldest that conda-forge's
# libraries are built for.
wheel_glibc=2.17

need_wheel_tools() {
    need_packages libiberty/demangle.h:libiberty-dev cmake:cmake ninja:ninja-build # conda-forge lacks that header
    need_wheels wheel-tools auditwheel patchelf
    [ ! -e "$1/ready" ] || return 0
    has micromamba || die "the wheel's compiler and libraries come from conda-forge: install micromamba"
    say "Fetching a compiler and libraries for glibc $wheel_glibc"
    local platform=linux-64
    [ "$(uname -m)" = x86_64 ] || platform=linux-$(uname -m)
    micromamba create --quiet --yes --prefix "$1" --override-channels --channel conda-forge "gcc_$platform=12" \
        "sysroot_$platform=$wheel_glibc" pkg-config pcre2 jansson xxhash libpng zlib libzip dlpack >&2 ||
        die "micromamba could not fetch them"
    touch "$1/ready"
}

dev_wheel() {
    local root=$deps/glibc-$wheel_glibc plain=build/wheel/plain
    need_wheel_tools "$root"
    rm -rf "$plain"
    env -u C_INCLUDE_PATH -u PKG_CONFIG_PATH KERF_INSTALL=never \
        CC="$root/bin/$(uname -m)-conda-linux-gnu-gcc" PKG_CONFIG="$root/bin/pkg-config" \
        CFLAGS="-isystem $root/include -idirafter /usr/include -idirafter $local_root/usr/include" \
        LDFLAGS="-Wl,-rpath-link,$root/lib" CMAKE_BUILD_PARALLEL_LEVEL="$(nproc)" \
        python3 -m pip wheel --quiet --disable-pip-version-check --no-deps --wheel-dir "$plain" . \
        --config-settings build-dir=build/wheel/cmake --config-settings cmake.define.KERF_UNPACKED_ROOT=none
    PATH=$deps/wheel-tools/bin:$PATH PYTHONPATH=$deps/wheel-tools AUDITWHEEL_LD_LIBRARY_PATH=$root/lib \
        python3 -m auditwheel repair --plat "manylinux_${wheel_glibc/./_}_$(uname -m)" \
        --wheel-dir build/packages "$plain"/*.whl
}
