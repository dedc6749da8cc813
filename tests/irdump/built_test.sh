# Code that came built: binaries, caches, bundles and running programs.
# shellcheck source=tests/irdump/lib.sh
. "$KERF_SOURCE/tests/irdump/lib.sh"

need_nvdisasm
need_found_tool cuobjdump
triton=$cases/triton

# One object serves all the tests, since nvcc takes seconds over it.
built=$(mktemp -d)
nvcc -gencode=arch=compute_80,code=sm_80 '-gencode=arch=compute_90,code=[sm_90,compute_90]' -lineinfo \
    -Xfatbin=-compress-all -Xcompiler=-fPIC -c "$cases/row_sum.cu" -o "$built/k.o"

figures() { irdump list "$1" --json - | jq -c '[.kernels[] | [.name, .arch, .registers, .shared_bytes]] | sort'; }

test_a_binary_is_known_by_its_content_in_any_wrapping() {
    need python3
    cp "$built/k.o" object.cu
    gcc -shared "$built/k.o" -o library
    cp "$built/k.o" an_object_with_a_long_name.o
    echo 'int plain;' | gcc -xc -c - -o plain.o
    ar rc archive plain.o an_object_with_a_long_name.o
    ar rcT thin plain.o an_object_with_a_long_name.o
    objcopy -O binary -j .nv_fatbin "$built/k.o" fat
    echo 'import it' >module.py
    python3 -m zipfile -c wheel module.py library
    local wanted input
    wanted=$(figures object.cu)
    expect_equal "$(jq length <<<"$wanted")" 6
    for input in library archive thin fat wheel; do expect_equal "$(figures $input)" "$wanted"; done
    expect_status 0 irdump list archive
    expect_stdout '^sm_90 +[0-9]+ +256\+1024 .* archive\(an_object_with_a_long_name.o\):2 +row_sum<int, 2>$'
    expect_equal "$(irdump list library --json - | jq -r '.kernels[] | select(.registers) |
        "REG:\(.registers) STACK:\(.stack_bytes) SHARED:\(.shared_bytes + .reserved_shared_bytes)"' | sort)" \
        "$(cuobjdump -res-usage library | grep -oP 'REG.* SHARED:\d+' | sort)"
}

test_only_what_is_asked_for_is_disassembled() {
    expect_status 0 irdump list "$built/k.o"
    [ ! -e k.o.irdump/stages ] || fail "list made a stage"
    expect_status 0 irdump show sass "$built/k.o" --kernel 'row_sum<int' --line 14
    expect_stderr 'this is sm_90; --arch picks another: sm_80'
    expect_stdout 'row_sum.cu:14  __syncthreads'
    expect_equal "$(cat k.o.irdump/stages/*/*sass.txt | grep -c '\.section')" 1
    expect_status 0 irdump stats k.o.irdump --json -
    expect_json '[.kernels[] | select(.instructions.stores["STS.32"] == 1).arch] | sort == ["sm_80", "sm_80", "sm_90", "sm_90"]'
    cp -r k.o.irdump mailed
    expect_status 0 irdump show ptx mailed --arch sm_90 --module ptx1
    expect_stdout 'bar.sync'
    expect_status 1 irdump show sass mailed --kernel nothing
    expect_status 2 irdump show nvvm mailed
    expect_stderr 'came built, without it'
    expect_status 2 irdump list mailed --arch sm_75
    expect_stderr 'it has sm_80, '
}

test_list_says_what_a_card_runs() {
    expect_status 0 irdump list "$built/k.o" --gpu 'NVIDIA GeForce RTX 4090'
    expect_stdout '^yes +sm_80 +row_sum<int, 2>'
    expect_status 0 irdump list "$built/k.o" --gpu 12.0 --json -
    expect_json '[.gpu.kernels[].runs_from] == ["compute_90", "compute_90"]'
    expect_status 1 irdump list "$built/k.o" --gpu T4
    expect_stdout 'NO +row_sum<int, 2> +has only sm_80, sm_90, compute_90'
    expect_stdout 'no kernel image is available'
}

test_binaries_compare_whatever_their_modules() {
    ar rc twice.a "$built/k.o" "$built/k.o"
    cp twice.a same.a
    expect_status 0 irdump diff twice.a same.a
    expect_status 1 irdump diff twice.a twice.a --arch sm_80,sm_90
    expect_stdout '^\+ +'
}

test_what_is_not_gpu_code_gets_two_lines() {
    echo 'Dear reader' >letter.txt
    echo 'int main() {}' | gcc -xc - -o program
    head -c 3000 /dev/zero >zeros
    mkdir empty
    local input
    for input in letter.txt program zeros empty; do
        expect_status 2 irdump list $input
        expect_equal "$(wc -l <"$CAPTURE/stderr")" 2
        expect_stderr '^irdump opens CUDA source'
        [ ! -e $input.irdump ] || fail "a dump was left"
    done
    head -c -100 "$built/k.o" >cut.o
    expect_status 2 irdump list cut.o
    expect_stderr 'damaged or cut short'
}

test_a_python_line_is_in_all_five_of_tritons_stages() {
    local stage pattern
    while read -r stage pattern; do
        expect_status 0 irdump show "$stage" "$triton" --line 18
        expect_stdout 'matmul.py:18  total = tl.dot'
        expect_stdout "$pattern"
        expect_no_stdout ' loc\(|matmul.py:16'
    done <<'CASES'
ttir tt\.dot
ttgir warp_group_dot
llir wgmma
ptx wgmma
sass HGMMA
CASES
    expect_status 0 irdump stats "$triton" --json -
    expect_json '.kernels[0].occupancy | .block_size == 128 and .dynamic_shared_bytes == 49152'
}

test_a_cache_is_read_again_when_it_grows() {
    mkdir -p cache/triton/0
    cp -r "$triton" cache/triton/0/FIRST
    expect_status 0 irdump list cache
    cp -r "$triton" cache/triton/0/SECOND
    sed -i 's/tt.dot /tt.dot_scaled /' cache/triton/0/SECOND/matmul.ttir
    expect_status 0 irdump list cache --json -
    expect_json '[.kernels[].module] == ["triton/0/FIRST", "triton/0/SECOND"]'
    expect_status 1 irdump diff cache/triton/0/{FIRST,SECOND} --stage ttir
    expect_stdout '^ttir: 1 lines removed, 1 added'
}

test_tilelangs_library_holds_a_bare_cubin() {
    mkdir -p cache/kernels/0 gone
    cp "$cases/row_sum.cu" gone/tvm_kernels.cu
    quick_dump gone/tvm_kernels.cu -o made
    mv gone/tvm_kernels.cu cache/kernels/0/device_kernel.cu
    echo '{}' >cache/kernels/0/manifest.json
    printf '.section .rodata\n.ascii "blob"\n.incbin "made/build/sm_90a.cubin"\n.ascii "more"\n' |
        gcc -xassembler -c - -o cache/kernels/0/executable.so
    expect_status 0 irdump show sass cache --line 14
    expect_stdout 'tvm_kernels.cu:14  __syncthreads'
    expect_status 0 irdump list cache/kernels/0
}

test_a_program_and_a_bundle_give_the_shapes_of_their_launches() {
    # shellcheck source=tests/replay/mock.sh
    . "$KERF_SOURCE/tests/replay/mock.sh"
    expect_status 0 irdump -o ran --json ran.json -- kerf-mock-program "$kernels" small
    expect_stdout '^out\[1\] is 45$'
    expect_equal "$(jq '[.targets[].kernels[].launches] | add' ran.json)" 10
    record 5 fault
    expect_status 0 irdump stats launch.kerf --json -
    expect_json '.kernels | length == 1 and .[0].name == "gather" and .[0].occupancy.block_size == .[0].launch_threads'
    expect_equal "$(cat launch.kerf.irdump/stages/*/*sass.txt | grep -c '\.section')" 1
    expect_status 2 irdump -- true
}

test_a_stage_without_source_lines_says_so() {
    expect_status 1 irdump show ptx "$KERF_SOURCE/testcases/walkthrough/launch.kerf" -o dump --line 13
    expect_stderr 'this ptx names no source lines'
}

(run_tests)
status=$?
rm -r "$built"
exit $status
