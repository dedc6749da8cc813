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

test_verbose_version_says_what_is_missing_and_how_to_get_it() {
    KERF_CUDA=$PWD expect_status 0 assert_close --version --verbose
    expect_stdout '^ *nvcc +missing'
    expect_stdout 'pip install nvidia-cuda-nvdisasm'
    need nvcc
    expect_status 0 assert_close --version --verbose
    expect_stdout '^ *nvcc +[0-9]+\.[0-9.]+ +/'
}

run_tests
