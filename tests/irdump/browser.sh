# Runs a script inside a page of `irdump html`, in headless Chromium.

find_browser() { command -v chromium chromium-browser google-chrome | head -n 1; }

# run_in_page PAGE SCRIPT [FLAGS...]: prints what the script leaves in the document's title.
run_in_page() {
    local page=$1 script=$2
    shift 2
    { cat "$page" && echo '<script>' && cat "$script" && echo '</script>'; } >driven.html
    "$(find_browser)" --headless --no-sandbox --disable-gpu --disable-background-networking --no-first-run \
        --user-data-dir="$PWD/profile" --window-size=1400,800 --dump-dom "$@" "file://$PWD/driven.html" 2>/dev/null |
        sed -n 's|^<title>\(.*\)</title>$|\1|p'
}

# A kernel of 100,000 instructions, which ptxas finds to be dead at once.
write_long_ptx() {
    printf '.version 8.0\n.target sm_80\n.address_size 64\n.visible .entry k()\n{\n.reg .b32 %%r<2>;\n'
    seq 100000 | sed 's/.*/mov.u32 %r1, &;/'
    printf 'ret;\n}\n'
}
