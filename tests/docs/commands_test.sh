# Runs the commands of the README and the manual: the "$ " lines of their console blocks. A page's commands share
# one shell and one folder, which starts with copies of docs and testcases. Each must exit 0, unless its line ends
# in a comment such as "# exits 1". What needs a GPU or the reader's own files goes in an sh block instead.
. "$KERF_SOURCE/tests/support/lib.sh"

extract_commands() {
    awk '
        /^```/ { inside = !inside && $0 == "```console"; next }
        !inside || !(continued || sub(/^\$ /, "")) { next }
        { print; continued = /\\$/ }
        !continued {
            wanted = match($0, /# exits [0-9]+$/) ? substr($0, RSTART + 8) : 0
            printf "check_status $? %d %d\n", wanted, FNR
        }' "$1"
}

check_status() {
    [ "$1" = "$2" ] || {
        echo "the command on line $3 exited with $1, not $2" >&2
        exit 1
    }
}

run_page() {
    if grep -qE '^\$ .*(autodd|irdump|kerf-attn|nvcc)' "$1"; then need nvcc; fi
    if grep -qE '^\$ irdump (show sass|loops)' "$1"; then need_nvdisasm; fi
    if grep -qE '^\$ irdump list' "$1"; then need_found_tool cuobjdump; fi
    cp -r "$KERF_SOURCE/docs" "$KERF_SOURCE/testcases" .
    ln -s "$KERF_BIN/.." build
    extract_commands "$1" >"$CAPTURE/commands"
    expect_status 0 bash -c "$(declare -f check_status); . \"\$0\"" "$CAPTURE/commands" </dev/null
}

for page in "$KERF_SOURCE"/README.md "$KERF_SOURCE"/docs/{,internals/}*.md; do
    if grep -qsx '```console' "$page"; then
        eval "test_$(basename "$page" .md)() { run_page $(printf %q "$page"); }"
    fi
done

test_links_lead_somewhere() {
    expect_status 0 python3 "$KERF_SOURCE/tests/docs/check_links.py" "$KERF_SOURCE"
}

run_tests
