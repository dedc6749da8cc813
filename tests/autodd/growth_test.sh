#!/usr/bin/env bash
# Long inputs take tests in proportion to the logarithm of their length.
source "$KERF_SOURCE/tests/autodd/helpers.sh"

# expect_few_tests FILE HEAD ITEM TAIL: awk formats each of 2,000 items from its number and the one before.
expect_few_tests() {
    awk -v head="$2" -v item="$3" -v tail="$4" 'BEGIN {
        print head
        for (i = 1; i <= 2000; i++) {
            line = item
            gsub(/THIS/, i, line); gsub(/LAST/, i - 1, line); gsub(/VALUE/, i == 1000 ? 777777 : 1, line)
            print line
        }
        print tail
    }' >"$1"
    expect_status 0 reduce "$1" -j1 --err-msg 777777 -- grep -o 777777 {}
    expect_at_most 40
    [ "$(result tests)" -le 200 ] || fail "$(result tests) tests"
}

test_an_initializer_list() { expect_few_tests a.cu 'int t[] = {' 'VALUE,' '};'; }
test_a_sum() { expect_few_tests a.cu 'int f(int *p) { return 0' '+ p[THIS] * VALUE' '; }'; }

test_a_chain_of_statements() {
    expect_few_tests a.cu 'void k(int *p) { int v0 = 1;' 'int vTHIS = vLAST + p[VALUE];' '*p = v2000; }'
}

test_a_chain_of_blocks() {
    expect_few_tests a.ll 'define void @f(i1 %c, ptr %p) {' \
        'store i32 VALUE, ptr %p\nbr i1 %c, label %bTHIS, label %out\nbTHIS:' 'ret void\nout:\nret void\n}'
}

run_tests
