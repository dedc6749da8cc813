# show, stats and diff.
# shellcheck source=tests/irdump/lib.sh
. "$KERF_SOURCE/tests/irdump/lib.sh"

test_show_selects_kernels_and_lines() {
    quick_dump "$cases/row_sum.cu" -o dump
    expect_status 0 irdump show ptx dump --kernel 'row_sum<float' --line 12 --json -
    expect_json '[.lines[].function] | unique == ["_Z7row_sumIfLi4EEvPKT_PS0_"]'
    expect_json '[.lines[].text | select(startswith("ld.global"))] | length == 4'
    expect_status 0 irdump show ptx dump --line row_sum.cu:5
    expect_stdout 'row_sum.cu:5  return SQUARE\(x\);  \(inlined at .*row_sum.cu:12\)'
    expect_status 0 irdump show ptx dump --line ./row_sum.cu:5
    expect_no_stdout "_Z|$(printf '\033')"
    expect_status 0 irdump show mir dump --after 'instruction selection'
    expect_stdout '^# After Instruction Selection'
    expect_status 1 irdump show ptx dump --kernel nothing
    expect_stderr '^  row_sum<int, 2>$'
    expect_status 1 irdump show ptx dump --line 1
    expect_stderr 'nothing in ptx comes from line 1'
}

write_templates_for_libclang() {
    has_libclang || skip "libclang is missing"
    cat >k.cu <<'CUDA'
template <class T, int N> struct Tile { T cells[N * 2]; using Cell = T; };
template <int N> constexpr __host__ __device__ int twice() { return N + N; }
template <int N> __global__ void k(int *p) { constexpr int size = twice<N>(); *p = sizeof(Tile<short, size>); }
void launch() { k<21><<<1, 1>>>(nullptr); }
CUDA
}

test_a_function_that_the_device_code_lacks_comes_from_libclang() {
    write_templates_for_libclang
    expect_status 0 irdump show templates k.cu --body twice -- -cubin
    expect_stdout 'return 21 \+ 21;'
    KERF_LIBCLANG=/none expect_status 1 irdump show templates k.cu --body twice
    expect_stderr 'KERF_LIBCLANG'
}

test_a_class_of_the_tree_comes_from_libclang() {
    need_template_arguments
    write_templates_for_libclang
    expect_status 0 irdump show templates k.cu --json - -- -cubin
    local number
    number=$(jq '.instantiations[] | select(.name == "Tile<short, 42>").number' "$CAPTURE/stdout")
    expect_status 0 irdump show templates k.cu --body "$number"
    expect_stdout 'short cells\[84\]'
    expect_no_stdout nearest
}

test_a_file_from_windows_with_an_accent_in_its_name() {
    need_nvdisasm
    sed 's/$/\r/' "$cases/row_sum.cu" >"suma de líneas.cu"
    expect_status 0 irdump show sass "suma de líneas.cu" --nvrtc --line 14
    expect_stdout 'líneas.cu:14  __syncthreads\(\);$'
}

test_a_nul_in_a_source_is_a_space() {
    printf '// a\0\n__global__ void k(int *p) {\n\0p[0] =\0001;\n}\n' >k.cu
    for compiler in --nvrtc --arch=sm_90; do
        expect_status 0 irdump show ptx k.cu $compiler
        expect_stdout 'k.cu:3  p\[0\] = 1;$'
    done
}

test_a_terminal_gets_colour_and_a_pager() {
    need script
    printf '__global__ void k(int *p) {\n*p = 1; // \033]0;title\a\n}\n' >k.cu
    quick_dump k.cu
    export TERM=xterm PAGER='cat >paged'
    env -u NO_COLOR script -qec 'irdump show ptx k.cu' /dev/null </dev/null
    expect_match "$(printf '\033')\[1;34mst.global" paged
    expect_match '\?\]0;title\?' paged
    NO_COLOR=1 script -qec 'irdump show ptx k.cu' /dev/null </dev/null
    expect_no_match "$(printf '\033')" paged
}

test_stats_ties_each_finding_to_its_line() {
    need_nvdisasm
    quick_dump "$cases/findings.cu" -o dump
    expect_status 0 irdump stats dump --json -
    expect_json '[.kernels[] | {(.name): [.findings[].kind]}] | add == {spills: ["spill"], indexes: ["local"],
        widens: ["double"], prints: ["printf"], serializes: ["wgmma"], means_double: [], clean: []}'
    expect_json '[.kernels[].findings[] | {(.kind): [.sites[].line]}] | add |
        .local == [22, 23] and .double == [27] and .printf == [35] and (.wgmma[0] | IN(42, 43, 44)) and (.spill | index(13))'
    expect_json '.kernels[] | select(.name == "clean").instructions | .classes.fp32 == 1 and .classes.global == 2'
    expect_json '.kernels[] | select(.name == "spills").occupancy | .block_size == 1024 and .blocks == 2'
    expect_status 0 irdump stats dump --kernel clean --fail-on any --block-size 128 --dynamic-shared 100000
    expect_stdout '8 of 64 warps in 2 blocks of 128 threads, limited by shared memory'
    expect_status 1 irdump stats dump --fail-on wgmma
    expect_stderr 'found wgmma'
    expect_status 2 irdump stats dump --kernel typo --fail-on any
}

test_fail_on_does_not_pass_for_lack_of_evidence() {
    irdump "$cases/findings.cu" --nvrtc --arch compute_90a -o dump >/dev/null
    expect_status 2 irdump stats dump --fail-on spill
    expect_stderr 'cannot check for spill'
}

test_diff_leads_with_resources_and_exits_like_diff() {
    need_nvdisasm
    mkdir old new
    cp "$cases/row_sum.cu" old
    sed 's/float, 4/float, 8/; s/sums\[64\]/sums[128]/' old/row_sum.cu >new/row_sum.cu
    expect_status 1 irdump diff old/row_sum.cu new/row_sum.cu --nvrtc --arch sm_90 --kernel float
    expect_stdout '^row_sum<float, 4> -> row_sum<float, 8>$'
    expect_stdout 'shared_bytes +256 -> 512 +\+256'
    expect_stdout ' global +5 -> 9 +\+4'
    expect_stdout '^\+ +LDG'
    expect_status 1 irdump diff row_sum.cu.irdump row_sum.cu.2.irdump --stage ptx
    expect_status 2 irdump diff row_sum.cu.irdump missing

    # A kernel in front renumbers the labels and metadata of the rest.
    { echo '__global__ void first(int *p) { while (*p) p++; *p = 1; }' && cat "$cases/findings.cu"; } >moved.cu
    quick_dump "$cases/findings.cu" -o before
    quick_dump moved.cu -o after
    local stage
    for stage in nvvm mir ptx sass; do
        expect_status 0 irdump diff before after --stage $stage --kernel 'indexes|spills'
    done
    expect_status 1 irdump diff before after --json -
    expect_json '[.kernels[] | select(.a == null).b] == ["_Z5firstPi"] and .removed == 0'
}

test_diff_compares_instantiations() {
    need_template_arguments
    sed 's/float, 4/float, 8/' "$cases/row_sum.cu" >wider.cu
    expect_status 1 irdump diff "$cases/row_sum.cu" wider.cu --nvrtc --stage templates
    expect_stdout '^\+row_sum<float, 8>'
}

run_tests
