# Installs into an empty prefix, moves it, and uses what is there.
. "$KERF_SOURCE/tests/support/lib.sh"

programs=(autodd irdump assert_close kerf-attn kerf-replay)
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

# complete_option PROGRAM [COMMAND]: prints what bash offers for "--".
complete_option() {
    local COMP_WORDS=("$@" --) COMP_CWORD=$# COMPREPLY
    # shellcheck source=/dev/null
    . "$prefix/share/bash-completion/completions/$1"
    "_${1//-/_}" "$1"
    printf '%s\n' "${COMPREPLY[@]}"
}

test_every_option_in_help_is_in_the_man_page_and_the_completion() {
    install_kerf
    for command in autodd assert_close 'kerf-replay run' irdump{,' show',' passes',' diff',' stats',' html',' list',' loops'} \
        'kerf-attn '{check,bench,traits,emit,precompile,trace,repro}; do
        read -ra words <<<"$command"
        sed 's/\\-/-/g' "$prefix/share/man/man1/${words[0]}.1" >manual
        complete_option "${words[@]}" >"offers of $command"
        "${words[@]}" --help | grep -oP '^ +(-\w, )?\K--[a-z][a-z-]*' >options
        while read -r option; do
            expect_match "$option" manual
            expect_match "^$option\$" "offers of $command"
        done <options
    done
}

test_the_programs_have_one_feel() {
    for program in "${programs[@]}"; do
        expect_status 0 "$program" --help
        expect_stdout "^Usage: $program"
        expect_stdout '^Examples:'
        expect_stdout '^Exit status: 0 .*, 2 '
        expect_stdout "^Usage: $program .*\[options\]"
        expect_status 0 "$program" --version
        expect_stdout "^$program \(Kerf\) [0-9]+\.[0-9]+\.[0-9]+$"
        expect_status 2 "$program" --no-such-option
        expect_stderr "^$program: error: .*--no-such-option"
        expect_status 2 "$program"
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
