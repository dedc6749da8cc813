# Runs the examples of the README and the manual, and checks what they print; see run_page.py. Each page starts in a
# folder with copies of docs and testcases. What needs a GPU or the reader's own files goes in an sh block instead.
. "$KERF_SOURCE/tests/support/lib.sh"

need python3

run_page() {
    if grep -qE '^\$ .*(autodd|irdump|kerf-attn|nvcc)' "$1"; then need nvcc; fi
    if grep -qE '^\$ irdump (show sass|loops)' "$1"; then need_nvdisasm; fi
    if grep -qE '^\$ irdump list' "$1"; then need_found_tool cuobjdump; fi
    cp -r "$KERF_SOURCE/docs" "$KERF_SOURCE/testcases" .
    ln -s "$KERF_BIN/.." build
    expect_status 0 python3 "$KERF_SOURCE/tests/docs/run_page.py" "$1"
}

for page in "$KERF_SOURCE"/README.md "$KERF_SOURCE"/docs/{,internals/}*.md; do
    if grep -qsx '```console' "$page"; then
        eval "test_$(basename "$page" .md)() { run_page $(printf %q "$page"); }"
    fi
done

test_an_example_that_prints_something_else_fails() {
    printf '```console\n$ seq 11 13\n%s\n%s\n```\n' 11 1... >right.md
    printf '```console\n$ seq 11 13\n%s\n%s\n```\n' 12 11 >wrong.md
    expect_status 0 python3 "$KERF_SOURCE/tests/docs/run_page.py" right.md
    expect_status 1 python3 "$KERF_SOURCE/tests/docs/run_page.py" wrong.md
    expect_stderr 'did not print: 11'
}

test_links_lead_somewhere() {
    expect_status 0 python3 "$KERF_SOURCE/tests/docs/check_links.py" "$KERF_SOURCE"
}

run_tests
