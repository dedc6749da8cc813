# A sample of the suite on a real GPU. ./dev gpu runs all of it.
. "$KERF_SOURCE/tests/support/lib.sh"

test_a_sample_of_every_table() {
    local status=0
    kerf-attn check --sample 24 --no-save >log 2>&1 || status=$?
    [ $status != 77 ] || skip "$(cat log)"
    [ $status = 0 ] || fail "$(cat log)"
}

run_tests
