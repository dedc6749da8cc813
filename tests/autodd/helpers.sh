# What autodd's black-box tests share.
source "$KERF_SOURCE/tests/support/lib.sh"

# Two jobs, and no libclang, whose start costs more than the rest of a small test.
reduce() { autodd -j2 --no-libclang --json result.json "$@"; }
result() { sed -n "s/^ *\"$1\": \([^,]*\),\{0,1\}$/\1/p" result.json | head -n 1; }
expect_at_most() { [ "$(result tokens_after)" -le "$1" ] || fail "$(result tokens_after) tokens, not $1 or fewer"; }

# padding N: functions that have nothing to do with any failure.
padding() {
    for i in $(seq "$1"); do
        echo "int pad$i(int x) { int y = x * $i; if (y > 3) { y -= x; } return y; }"
    done
}

write_haystack() {
    { padding 8 && echo 'int f(int a) { int b = a + 1; needle(b); return b; }'; } >"$1"
}

# write_script PATH: from stdin.
write_script() {
    { echo '#!/bin/bash' && cat; } >"$1"
    chmod +x "$1"
}

wait_until() {
    for _ in $(seq 600); do
        ! "$@" || return 0
        sleep 0.05
    done
    fail "still not true: $*"
}
