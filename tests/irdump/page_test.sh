# irdump html, in a real browser.
# shellcheck source=tests/irdump/lib.sh
. "$KERF_SOURCE/tests/irdump/lib.sh"
# shellcheck source=tests/irdump/browser.sh
. "$KERF_SOURCE/tests/irdump/browser.sh"

[ -n "$(find_browser)" ] || skip "Chromium is not installed"
scripts=$KERF_SOURCE/tests/irdump/data

test_the_page_works_and_source_stays_text() {
    need_nvdisasm
    cp "$cases/row_sum.cu" .
    printf '%s\n' '// </script><script>hacked = 1</script><!-- <img src=x> "\ é {{data}}' >>row_sum.cu
    printf '// not UTF-8: \xff\n' >>row_sum.cu
    expect_status 0 irdump html row_sum.cu --nvrtc --arch sm_90 --snapshots 3
    expect_no_match 'https?://' row_sum.cu.html
    if cuda_is_at_least 12.6; then expect_match '"flames":\[\[' row_sum.cu.html; fi
    expect_equal "$(run_in_page row_sum.cu.html "$scripts/page_checks.js")" passed
    expect_status 2 irdump html row_sum.cu --snapshots 0 -o row_sum.cu
    expect_stderr 'is the input'
}

test_a_triton_kernel_with_its_profile() {
    need_nvdisasm
    expect_status 0 irdump html "$cases/triton" --profile "$cases/matmul.ncu-rep" -o page.html
    expect_equal "$(run_in_page page.html "$scripts/triton_checks.js")" passed
}

test_a_long_stage_draws_only_what_is_in_sight() {
    write_long_ptx >long.ptx
    expect_status 0 irdump html long.ptx
    expect_status 0 run_in_page long.ptx.html "$scripts/scroll_long_stage.js"
    expect_json '.mostRows < 300 and .lastMove == "mov.u32 %r1, 100000;"'
}

run_tests
