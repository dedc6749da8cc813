# Care for the user's files, and for what reaches a terminal or a page.
# shellcheck source=tests/irdump/lib.sh
. "$KERF_SOURCE/tests/irdump/lib.sh"

write_kernel() {
    echo '#define VALUE 7' >value.h
    printf '#include "value.h"\n__global__ void k(float *p) { *p = p[1] * VALUE; }\n' >k.cu
}

add_files_of_the_user() {
    mkdir -p "$1"/stages/sm_80/deep elsewhere
    for file in build/mine.ptx stages/sm_80/deep/notes sources/notes; do echo mine >"$1/$file"; done
    echo mine >elsewhere/file
    ln -s "$PWD/elsewhere" "$1/build/link"
}

expect_only_files_of_the_user_outlive() {
    irdump k.cu --nvrtc --arch sm_90 -o "$1" >/dev/null
    irdump k.cu --nvrtc --arch sm_90 -o clean >/dev/null
    add_files_of_the_user clean
    expect_equal "$(cd "$1" && find . | sort)" "$(cd clean && find . | sort)"
    expect_equal "$(cat "$1"/{build/mine.ptx,stages/sm_80/deep/notes,sources/notes,build/link/file} | uniq)" mine
}

test_only_what_irdump_wrote_is_deleted() {
    write_kernel
    expect_status 0 irdump show nvvm k.cu -o dump -- -arch=sm_80 -cubin
    cp -a dump first_release
    add_files_of_the_user dump
    printf -- '-1\t0\t%s\n' ../value.h build/link/file >>dump/written.tsv
    expect_only_files_of_the_user_outlive dump
    [ -e value.h ] || fail "the ledger led out of the dump"

    rm -r first_release/written.tsv clean
    add_files_of_the_user first_release
    expect_only_files_of_the_user_outlive first_release
}

test_an_edited_file_and_one_in_the_way_are_kept() {
    write_kernel
    quick_dump k.cu -o dump
    echo '// my edit' >>dump/build/sm_90a.ptx
    expect_status 0 irdump show ptx dump
    expect_stderr 'sm_90a.ptx has changed'
    quick_dump k.cu -o dump
    expect_match 'my edit' dump/build/sm_90a.ptx.kept
    mkdir -p dump/stages/sm_90a
    echo mine >dump/stages/sm_90a/nvvm.ll
    expect_status 0 irdump show nvvm dump
    expect_stdout fmul
    expect_match mine dump/stages/sm_90a/nvvm.ll.kept
}

test_a_stage_that_was_cut_short_is_noticed() {
    write_kernel
    quick_dump k.cu
    irdump show nvvm k.cu >whole
    sed -i '5,$d' k.cu.irdump/stages/sm_90a/nvvm.ll k.cu.irdump/build/sm_90a.ptx
    cp -r k.cu.irdump mailed
    expect_status 2 irdump show ptx mailed
    expect_stderr 'sm_90a.ptx is cut short'
    expect_status 2 irdump show nvvm mailed
    expect_stderr 'nvvm.ll is cut short'
    rm mailed/written.tsv
    expect_status 2 irdump show ptx mailed
    expect_stderr 'sm_90a.ptx is cut short'
    expect_status 0 irdump show ptx k.cu
    expect_stdout st.global
    expect_status 0 irdump show nvvm k.cu
    cmp whole "$CAPTURE/stdout"
    : >k.cu.irdump/sources/0-k.cu
    expect_status 0 irdump show ptx k.cu
    expect_stderr 'source lines are missing'
}

test_no_output_lands_on_an_input() {
    write_kernel
    quick_dump k.cu -o dump
    ln -s value.h link.json
    local path
    for path in value.h link.json dump/manifest.json dump/build/sm_90a.ptx dump/sources/0-k.cu; do
        cp "$path" before
        expect_status 2 irdump show ptx dump --json "$path"
        expect_stderr 'is the input'
        cmp before "$path"
    done
    mkdir -p dump/stages/sm_90a
    expect_status 2 irdump show nvvm dump --json dump/stages/sm_90a/nvvm.ll
    expect_match '^define' dump/stages/sm_90a/nvvm.ll
    ln -s value.h k.cu.html
    expect_status 2 irdump html dump --snapshots 0
    expect_match VALUE value.h
    for _ in 1 2; do expect_status 0 irdump show ptx dump --json dump/mine.json; done
}

test_a_second_run_on_one_dump_is_refused() {
    write_kernel
    quick_dump k.cu -o dump
    cp k.cu other.cu
    expect_status 2 flock dump irdump k.cu --nvrtc -o dump
    expect_stderr 'another run is writing dump'
    expect_status 2 flock dump irdump show ptx other.cu --nvrtc -o dump
    expect_stderr 'another run is writing dump'
    irdump passes dump --test 'irdump other.cu --nvrtc -o dump 2>>refusals' >/dev/null 2>&1 || true
    expect_match 'another run is using dump' refusals
    cmp <(irdump show ptx other.cu --nvrtc) <(irdump show ptx other.cu --nvrtc)
}

test_control_characters_and_stray_bytes_are_masked() {
    printf '__global__ void k(int *p) { *p = 1; } // \033]0;title\a \xc2\x9b caf\xe9\n' >k.cu
    irdump show ptx k.cu --nvrtc >shown
    irdump html k.cu --snapshots 0 -o page >/dev/null
    printf '#error \033]0;title\a caf\xe9\n' >$'bad\033.cu'
    irdump $'bad\033.cu' --nvrtc >failed 2>&1 || true
    local file
    for file in shown page failed; do
        expect_match ']0;title' $file
        iconv -f utf8 -t utf8 $file >/dev/null
        ! LC_ALL=C grep -qaP '[\x07\x1b]|\xc2\x9b' $file || fail "a control character is in $file"
    done
}

run_tests
