# Installs into an empty prefix, moves it, and uses what is there.
. "$KERF_SOURCE/tests/support/lib.sh"

consumer=$KERF_SOURCE/tests/install/consumer

install_kerf() {
    expect_status 0 cmake --install "$KERF_BIN/.." --prefix "$PWD/first"
    mv first prefix
    prefix=$PWD/prefix
    libdir=$(dirname "$(find "$prefix" -name libkerf_attention.so)")
}

expect_consumer_works() {
    expect_status 0 "$@"
    expect_stdout '^not close: 1 of 2'
    expect_stdout '^refused: .'
}

test_a_cmake_project_finds_the_package() {
    install_kerf
    expect_status 0 cmake -S "$consumer" -B build -G Ninja -DCMAKE_PREFIX_PATH="$prefix"
    expect_status 0 cmake --build build
    expect_consumer_works build/consumer
}

test_c_and_cxx_build_with_pkg_config() {
    install_kerf
    read -ra flags < <(PKG_CONFIG_PATH=$libdir/pkgconfig pkg-config --cflags --libs kerf)
    for language in c c++; do
        expect_status 0 gcc -x $language -Wall -Werror "$consumer/consumer.c" "${flags[@]}" "-Wl,-rpath,$libdir"
        expect_consumer_works ./a.out
    done
}

test_the_libraries_are_versioned_and_export_only_kerf_names() {
    install_kerf
    for library in libkerf_assert_close libkerf_attention; do
        expect_status 0 readelf -d "$libdir/$library.so"
        expect_stdout "soname: \[$library\.so\.[0-9]+\]"
        nm -D --defined-only "$libdir/$library.so" >symbols
        expect_match ' T kerf_' symbols
        expect_equal "$(grep -v ' kerf_' symbols)" ""
    done
}

test_nothing_is_loaded_from_the_checkout() {
    install_kerf
    expect_status 0 env -u LD_LIBRARY_PATH ldd "$prefix"/bin/* "$libdir"/libkerf_*.so
    expect_stdout libjansson
    expect_equal "$(grep -F -e "=> $KERF_SOURCE/" -e 'not found' "$CAPTURE/stdout")" ""
}

test_the_installed_programs_do_their_jobs() {
    need nvcc
    install_kerf
    PATH=$prefix/bin:$PATH bash "$KERF_SOURCE/tests/install/smoke.sh" >log 2>&1 || fail "$(cat log)"
}

test_each_program_has_its_man_page_and_completions() {
    install_kerf
    for program in autodd irdump assert_close kerf-attn kerf-replay; do
        for page in "man/man1/$program.1" "bash-completion/completions/$program" "zsh/site-functions/_$program" \
            "fish/vendor_completions.d/$program.fish"; do
            expect_match "$program" "$prefix/share/$page"
        done
    done
}

test_no_link_of_the_installed_manual_is_dead() {
    need python3
    install_kerf
    expect_status 0 python3 "$KERF_SOURCE/tests/docs/check_links.py" "$prefix/share/doc/kerf"
}

# Lays the build out as pip lays out the wheel, beside a stand-in for NVIDIA's. `./dev bench install` uses real ones.
install_as_wheel() {
    need python3
    install_kerf
    site="$PWD/site [1]"
    mkdir -p "$site"/nvidia/cu13/{bin,lib}
    mv prefix "$site/kerf"
    cp "$KERF_SOURCE"/launcher/kerf/*.py "$site/kerf"
    printf '#!/bin/sh\necho V13.9.1\n' >"$site/nvidia/cu13/bin/nvcc"
    chmod +x "$site/nvidia/cu13/bin/nvcc"
    mkdir empty
    python=(env -i "PATH=$PWD/empty" "PYTHONPATH=$site" "$(python3 -c 'import sys; print(sys.executable)')")
}

launch() { "${python[@]}" -c "from kerf.programs import $1; $1()" "${@:2}"; }

test_the_wheel_finds_the_compiler_beside_it() {
    install_as_wheel
    expect_status 0 launch irdump --version --verbose
    expect_stdout '^ *nvcc +13\.9\.1 +/.*/nvidia/cu13/bin/nvcc$'
    expect_equal "$(env -i PATH=empty /bin/sh -c "$("${python[@]}" -m kerf); nvcc; autodd --version")" \
        "$(echo V13.9.1 && autodd --version)"
}

test_python_leaves_no_trace_in_what_the_wheel_runs() {
    install_as_wheel
    expect_status 0 launch kerf_replay record -- /usr/bin/env
    expect_stdout '^LIBRARY_PATH=/.*/nvidia/cu13/lib$'
    expect_no_match ^LC_CTYPE "$CAPTURE/stdout"
    expect_status 141 launch kerf_replay record -- /bin/sh -c 'kill -PIPE $$'
}

test_verbose_version_says_what_is_missing_and_how_to_get_it() {
    KERF_CUDA=$PWD expect_status 0 assert_close --version --verbose
    expect_stdout '^ *nvcc +missing'
    expect_stdout 'pip install nvidia-cuda-nvdisasm'
    need nvcc
    expect_status 0 assert_close --version --verbose
    expect_stdout '^ *nvcc +[0-9]+\.[0-9.]+ +/'
}

run_tests
