# Whole builds: the launcher, and checks for CI.
# shellcheck source=tests/irdump/lib.sh
. "$KERF_SOURCE/tests/irdump/lib.sh"

need_nvdisasm

# write_build FOLDER FLAGS...
write_build() {
    mkdir -p "$1"
    head -n 17 "$cases/findings.cu" | sed 's/__launch_bounds__(1024, 2)//' >hungry.cu
    echo 'namespace { __global__ void small(int *p) { *p = 1; } } void *use() { return (void *)small; }' >small.cu
    jq -n --arg dir "$PWD/$1" --arg flags "-arch=sm_80 ${*:2}" '[
        {directory: $dir, file: "../hungry.cu", command: "nvcc \($flags) -c ../hungry.cu -o hungry.o"},
        {directory: $dir, file: "../small.cu", command: "nvcc \($flags) -c ../small.cu -o small.o"},
        {directory: $dir, file: "../host.cc", command: "c++ -c ../host.cc"}]' >"$1/compile_commands.json"
}

test_a_build_is_held_to_its_baseline() {
    write_build free
    write_build tight -maxrregcount=32
    expect_status 0 irdump stats -p free --fail-on spill --json base.json
    expect_stdout '^\(anonymous namespace\)::small \(sm_80, .*small.cu\)'
    expect_status 1 irdump stats -p tight --fail-on spill
    expect_stdout 'because -maxrregcount leaves 32 registers'
    expect_status 0 irdump diff base.json -p free
    expect_stdout '^0 of 2 kernels got worse'
    expect_status 1 irdump diff base.json tight --json -
    expect_json '.kernels | length == 1 and .[0].regressions == ["spill_store_bytes", "spill_load_bytes"]'
    expect_status 1 irdump diff tight free --json -
    expect_json '.kernels[0].regressions == ["registers", "occupancy_warps"]'
    expect_status 2 irdump diff base.json free --kernel nothing
    expect_status 2 irdump diff base.json free --json base.json
    echo '{"name": "other"}' >other.json
    expect_status 2 irdump diff other.json free
    expect_stderr 'is not what `irdump list --json`'
    echo 'not CUDA' >>small.cu
    expect_status 2 irdump diff base.json free
    expect_stderr 'the compile failed'
}

test_a_baseline_is_picked_from_as_the_other_side_is() {
    echo '__global__ void k(int *p) { *p = 1; }' >k.cu
    expect_status 0 irdump list k.cu --nvrtc --arch sm_90,sm_90a --json base.json
    expect_status 0 irdump diff base.json k.cu --nvrtc --arch sm_90
    expect_stdout '^0 of 1 kernels got worse'
    expect_no_stdout gone
    expect_status 0 irdump diff base.json base.json --arch sm_90
    expect_stdout '^0 of 2 kernels got worse'
}

test_the_launcher_compiles_once() {
    mkdir build tools
    printf '#!/bin/sh\necho "$*" >>%s/calls\nexec g++ "$@"\n' "$PWD" >tools/g++
    chmod +x tools/g++
    write_build build -ccbin "$PWD/tools/g++"
    jq '[.[1]]' build/compile_commands.json >one.json
    mv one.json build/compile_commands.json
    (cd build && eval "irdump $(jq -r '.[0].command' compile_commands.json)")
    expect_status 0 irdump stats -p build --fail-on any --json -
    expect_json '.kernels[0] | .registers > 0 and .instructions.stores["STG.32"] == 1'
    expect_equal "$(grep -c '__CUDA_ARCH__.* -E .*small.cu' calls)" 1
    expect_status 0 irdump show sass build/small.o.irdump
    expect_stdout 'small.cu:1  namespace'
    expect_equal "$(grep -c '__CUDA_ARCH__.* -E .*small.cu' calls)" 2
}

run_tests
