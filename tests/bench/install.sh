# ./dev bench install [wheel|git|deb]...: delivers Kerf in each way, into a folder outside the checkout, and gives
# the programs there their first jobs. The first two fetch NVIDIA's wheels, and use no other compiler.
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# try_prefix PREFIX PATH
try_prefix() {
    local case=$1/share/doc/kerf/testcases/autodd/cicc_ice_bitcast clean=(env -i "HOME=$work" "PATH=$1/bin:$2")
    cd "$(mktemp -d -p "$work")"
    python3 "$KERF_SOURCE/tests/docs/check_links.py" "$1/share/doc/kerf"
    "${clean[@]}" irdump --version --verbose | tee found.txt
    "${clean[@]}" autodd "$case/buggy.cu" -o crash.min.cu --no-progress -- -std=c++20 --expt-relaxed-constexpr -cubin
    grep -q 'Failure: .*unexpected expression with aggregate type' crash.min.cu
    [ "$(wc -l <crash.min.cu)" -lt 40 ]
    "${clean[@]}" bash "$KERF_SOURCE/tests/install/smoke.sh" >smoke.log 2>&1 || { cat smoke.log && false; }
}

# try_pip NAME REQUIREMENT
try_pip() {
    local venv=$work/$1
    python3 -m venv "$venv"
    "$venv/bin/pip" install --quiet --disable-pip-version-check "$2"
    try_prefix "$venv" /usr/bin:/bin
    for tool in nvcc NVRTC nvdisasm cuobjdump CUPTI; do grep -qE "^ *$tool +[0-9.]+ +$venv/" found.txt; done
    echo 'int main() { int count; cudaGetDeviceCount(&count); return 0; }' >linked.cu
    env -i "PATH=$venv/bin:/usr/bin:/bin" bash -ec 'eval "$(python -m kerf)"; nvcc -rdc=true linked.cu; ./a.out'
    "$venv/bin/python" -c 'from kerf_attention.testing import library; library()'
}

try_wheel() {
    "$KERF_SOURCE/dev" wheel
    try_pip wheel "$(ls -t "$KERF_SOURCE"/build/packages/*.whl | head -n 1)[cuda]"
}

try_git() { try_pip git "kerf[cuda] @ git+file://localhost$KERF_SOURCE"; }

try_deb() {
    "$KERF_SOURCE/dev" package
    dpkg-deb --extract "$(ls -t "$KERF_SOURCE"/build/packages/*.deb | head -n 1)" "$work/deb"
    try_prefix "$work/deb/usr" "$(dirname "$(command -v nvcc)"):/usr/bin:/bin"
}

[ $# != 0 ] || set -- wheel git deb
for way; do
    ("try_$way")
    echo "== $way: works"
done
