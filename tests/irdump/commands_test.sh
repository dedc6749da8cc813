# What irdump shows is what the user's command makes, now.
# shellcheck source=tests/irdump/lib.sh
. "$KERF_SOURCE/tests/irdump/lib.sh"

stored() { irdump show ptx "$@" | grep -oP 'mov\.\w+\s+%r\d+, \K\d+'; }
write_kernel() { echo '__global__ void k(int *p) { *p = VALUE; }' >"$1"; }

# spy NAME PROGRAM: a program that notes its arguments in NAME.log.
spy() {
    printf '#!/bin/sh\necho "$*" >>%s.log\nexec %s "$@"\n' "$PWD/$1" "$(command -v "$2")" >"$1"
    chmod +x "$1"
}

write_ptx() {
    printf '.version 8.0\n.target sm_80\n.address_size 64\n.visible .entry k() { ret; }\n' >k.ptx
}

test_threads_and_dependency_files_in_a_folder_of_any_name() {
    local folder=$'t=64,s=3 "q" \\ \n \xff'
    mkdir "$folder"
    cd "$folder"
    write_kernel k.cu
    echo mine | tee a.d b.d >c.d
    NVCC_APPEND_FLAGS='-t2 -MD -MF=c.d' expect_status 0 irdump k.cu -- nvcc --threads 4 -DVALUE=7 -c k.cu \
        -forward-unknown-to-host-compiler -Xcompiler -fPIC,-MD,-MF,a.d -Wp,-MMD,b.d
    expect_equal "$(sort -u a.d b.d c.d)" mine
    touch made
    expect_equal "$(stored k.cu)" 7
    [ ! k.cu.irdump/build/output.o -nt made ] || fail "the dump was made again"
    expect_status 0 irdump show ptx k.cu --line 1
    expect_status 0 irdump show nvvm k.cu
}

test_a_view_follows_options_files_and_variables() {
    write_kernel 'a,b.cu'
    echo "-DVALUE='7'" >flags
    expect_equal "$(stored 'a,b.cu' -- -optf flags -cubin)" 55
    echo -DVALUE=8 >flags
    expect_equal "$(stored 'a,b.cu')" 8
    expect_equal "$(NVCC_APPEND_FLAGS=-DVALUE=9 stored 'a,b.cu')" 9
    rm flags
    expect_status 2 irdump show ptx 'a,b.cu'
    expect_stderr "cannot repeat the dump's command.*flags"
}

test_a_view_follows_headers() {
    mkdir first second
    printf '#include <v.h>\n__global__ void k(int *p) { *p = VALUE; }\n' >k.cu
    echo '#define VALUE 1' >second/v.h
    expect_equal "$(stored k.cu --nvrtc -- -I first --include-path=second)" 1
    cp -p second/v.h old.h
    echo '#define VALUE 2' >second/v.h
    touch -r old.h second/v.h
    expect_equal "$(stored k.cu)" 2
    echo '#define VALUE 3' >first/v.h
    expect_equal "$(stored k.cu)" 3
}

test_a_view_follows_the_host_compiler_and_its_variables() {
    mkdir one two bin
    printf '#include <v.h>\n__global__ void k(int *p) { *p = VALUE + MORE; }\n' >k.cu
    printf '#define VALUE 10\n#ifndef MORE\n#define MORE 0\n#endif\n' >one/v.h
    sed s/10/20/ one/v.h >two/v.h
    expect_equal "$(CPATH=one stored k.cu -- -ptx)" 10
    expect_equal "$(CPATH=two stored k.cu)" 20
    printf '#!/bin/sh\nexec %s -DMORE=1 "$@"\n' "$(command -v gcc)" >bin/gcc
    chmod +x bin/gcc
    expect_equal "$(CPATH=two PATH=$PWD/bin:$PATH stored k.cu)" 21
}

test_a_source_saved_during_the_compile_is_compiled_again() {
    write_ptx
    printf '#!/bin/sh\n[ "$1" = --version ] || { sleep 0.05; echo // >>k.ptx; }\nexec ptxas "$@"\n' >editor
    chmod +x editor
    expect_status 0 irdump k.ptx -- ./editor
    expect_status 0 irdump show ptx k.ptx
    expect_equal "$(grep -c // k.ptx)" 2
}

test_ptx_goes_to_the_tool_that_is_named() {
    write_ptx
    spy assembler ptxas
    expect_status 0 irdump k.ptx -- ./assembler --gpu-name sm_90 -c --opt-level 1 k.ptx -o mine.cubin
    expect_match '-c --opt-level 1 -arch=sm_90 ' assembler.log
    [ ! -e mine.cubin ] || fail "the command's output was written"
    expect_status 2 irdump k.ptx -- gcc -c k.ptx
    expect_stderr 'must be nvcc or ptxas'
    spy driver nvcc
    expect_status 0 irdump k.ptx --json - -- ./driver -cubin -gencode arch=compute_80,code=sm_86 -Xptxas -O2,-v k.ptx
    expect_json '[.steps[] | .arch, (.command | test(" -O2 "))] == ["sm_86", true]'
}

test_clang_chooses_ptxas_and_its_level() {
    local clang level
    clang=$(compgen -c clang++ | sort -V | tail -n 1)
    "${clang:-false}" --print-targets 2>/dev/null | grep -q nvptx64 || skip "there is no clang for CUDA"
    need_nvdisasm
    spy assembler ptxas
    echo '__attribute__((global)) void k(float *x, int n) { for (int i = 0; i < n; i++) x[0] += x[i]; }' >k.cu
    instructions() { nvdisasm -c "$1" | grep -P '^\s+/\*[0-9a-f]{4}\*/'; }
    for level in -w -Os '-O2 -g' '-g' '-O3 -Xcuda-ptxas -O1'; do
        # shellcheck disable=SC2206
        local command=("$clang" --offload-arch=sm_80 -nocudalib -nocudainc -w "--ptxas-path=$PWD/assembler" $level -c k.cu)
        "${command[@]}" --cuda-device-only -o real.cubin || [ "$level" != -w ] || skip "$clang cannot use this toolkit"
        rm assembler.log
        expect_status 0 irdump k.cu -- "${command[@]}"
        expect_match k.cu.irdump assembler.log
        expect_equal "$(instructions k.cu.irdump/build/sm_80.cubin)" "$(instructions real.cubin)"
    done
    expect_status 0 irdump k.cu --json - -- "$clang" --offload-arch=sm_86,sm_75,sm_80 --no-offload-arch=sm_75 -nocudalib -nocudainc
    expect_json '[.targets[].arch] == ["sm_86", "sm_80"]'
}

run_tests
