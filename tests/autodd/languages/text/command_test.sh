#!/usr/bin/env bash
source "$KERF_SOURCE/tests/autodd/helpers.sh"

test_a_json_file_stays_json_and_gets_a_note() {
    need jq
    jq -n '{name: "x", rows: [range(300) | {id: ., tags: ["a", "b"], size: (if . == 170 then "large" else . end)}]}' >data.json
    expect_status 0 reduce data.json --err-msg 'string ("large") and number' -- jq '.rows[].size + 1' {}
    expect_stderr 'data.json names no language, so it is reduced as text'
    expect_equal "$(jq -c . data.min.json)" '{"rows":[{"size":"large"}]}'
}

test_a_long_file_takes_few_tests() {
    seq 20000 | sed 's/^12345$/the needle/' >log.txt
    expect_status 0 reduce log.txt --language text --err-msg needle -- grep needle {}
    expect_no_match 'reduced as text' "$CAPTURE/stderr"
    expect_equal "$(xargs <log.min.txt)" needle
    [ "$(result tests)" -le 100 ] || fail "$(result tests) tests"
}

run_tests
