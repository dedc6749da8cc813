source "$KERF_SOURCE/tests/support/lib.sh"

found() { irdump --version --verbose | grep -oP '^ *libclang +[0-9]+ +\K/.*'; }

test_the_library_is_found_under_each_of_its_usual_names() {
    local real name
    unset KERF_LIBCLANG
    real=$(found) || skip "libclang is not installed"
    # Of a version beyond the installed one, since the newest is taken.
    for name in libclang-30.so.1 libclang-30.so.30 libclang-30.so libclang.so.30.1 libclang.so.30; do
        ln -s "$real" $name
        expect_equal "$(LD_LIBRARY_PATH=$PWD:${LD_LIBRARY_PATH:-} found)" "$PWD/$name"
        rm $name
    done
}

run_tests
