#!/usr/bin/env bash
source "$KERF_SOURCE/tests/autodd/helpers.sh"
cases=$KERF_SOURCE/testcases/autodd

test_an_llc_crash_is_inferred_and_kept() {
    need llc-19
    cp "$cases/llc_addrspace_cast/buggy.ll" .
    expect_status 0 reduce buggy.ll --trace -- llc-19 -mcpu=sm_80 -o /dev/null {}
    expect_at_most 50
    expect_stderr 'KEPT .* level 1'
    expect_match '^; Toolchain: llc-19 19\.' buggy.min.ll
    expect_status 134 llc-19 -mcpu=sm_80 -o /dev/null buggy.min.ll
    expect_stderr 'Cannot cast between two non-generic address spaces'
}

test_a_verifier_error_after_a_pass_stays_about_valid_ir() {
    need mlir-opt-19
    mlir-opt-19 --mlir-print-op-generic "$KERF_SOURCE/tests/autodd/languages/ssa/dialects.mlir" -o generic.mlir
    expect_status 0 reduce generic.mlir -- mlir-opt-19 {} --one-shot-bufferize --convert-to-llvm
    expect_stderr 'stays valid IR'
    expect_at_most 260
    expect_status 0 mlir-opt-19 generic.min.mlir
}

test_frozen_lines_stay_in_a_file_saved_on_windows() {
    { printf '\xef\xbb\xbf' && sed 's|^ *%23 = .*|& // autodd: freeze|; s/$/\r/' "$cases/ttir_gather_warplocal/buggy.ttir"; } >a.ttir
    expect_status 0 reduce a.ttir --err-msg tt.gather -- grep -F tt.gather {}
    expect_match '^    %23 = tt.broadcast %22 : tensor<8x1xf32> -> tensor<8x16xf32> // autodd: freeze' a.min.ttir
    expect_at_most 150
}

test_ir_that_was_cut_short_is_reduced_as_text() {
    head -n 30 "$cases/ttir_gather_warplocal/buggy.ttir" >cut.mlir
    expect_status 0 reduce cut.mlir --err-msg cmpi -- grep cmpi {}
    expect_stderr 'does not parse as MLIR, so it is reduced as text: its brackets do not match'
    expect_at_most 1
}

run_tests
