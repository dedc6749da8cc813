# Sourced by the test on the CPU and by the benchmark on a GPU.
planted=$KERF_SOURCE/tests/kernels/planted

planted_bugs() { sed -n 's/^\([a-z_]*\);.*/\1/p' "$planted/bugs.txt"; }

# is_explained BUG LOG: whether the first finding of kerf-attn check has the case and the sentence of bugs.txt.
is_explained() {
    local smallest sentence
    IFS=';' read -r _ smallest sentence < <(grep "^$1;" "$planted/bugs.txt")
    sed -n 's/^Finding: //p' "$2" | head -n 1 | grep -qE -- "${sentence# }" &&
        sed -n 's/^ *smallest case: //p' "$2" | head -n 1 | grep -qE -- "${smallest# }"
}
