# make_data.sh CHECKOUT: writes the folder data anew from a built checkout of release 0.1.0. The tests need only
# the folder.
set -euo pipefail
here=$(dirname "$(realpath "$0")") release=$(realpath "$1")
data=$here/data work=/tmp/kerf-0.1.0
PATH=$release/build/bin:$PATH
. "$here/reports.sh"
rm -rf "$data"
mkdir -p "$data"/{kerf,reports,resume}
mkdir $work
trap 'rm -rf $work' EXIT
cd $work

cp "$release"/{assert_close,kernels}/include/kerf/*.h "$data/kerf"

for command in autodd assert_close irdump{,' '{show,passes,diff,stats,html}} \
    'kerf-attn '{check,bench,traits,emit,precompile,trace,repro}; do
    echo "$command:$($command --help | grep -oP '(^ {2,6}|R, )\K(-\w, )?--[a-z-]+( (?=\S))?' | sed 's/, /,/; /--version/d; s/ $/=/; s/^/ /' | tr -d '\n')"
done >"$data/options.txt"

PYTHONPATH=$release/kernels/python "${KERF_PYTHON:-python3}" "$here/signatures.py" >"$data/signatures.json"

cat >kernel.cu <<'END'
template <class T> __device__ T square(T x) { return x * x; }
__global__ void squares(float *out, const float *in) {
    out[threadIdx.x] = square(in[threadIdx.x]);
}
END
irdump kernel.cu -o nvcc.irdump --all -- -arch=sm_80
irdump kernel.cu -o nvrtc.irdump --all --nvrtc --arch sm_80 -- -use_fast_math
for report in $(compgen -A function report_); do "$report" | jq -c . >"$data/reports/${report#report_}.json"; done
# Not the files that hold the text of the toolkit's and the system's headers, nor this shell's PATH.
find ./*.irdump -type f \( -name '*.ii' -o -name '*.cpp' -o -name '*.gpu' -o -name '*.h' -o -name '*.hpp' \) -delete
sed -i -E 's/"PATH=[^"]*"/"PATH=\/usr\/bin"/' ./*.irdump/manifest.json
tar czf "$data/dumps.tar.gz" --owner=0 --group=0 nvcc.irdump nvrtc.irdump

# stop_early NAME ARGUMENT...: interrupts a reduction of NAME.cu once it has made progress.
stop_early() {
    set -m
    autodd "$1.cu" -j1 --no-libclang "${@:2}" &
    until [ -e "$1.min.cu.resume" ] && [ "$(grep -c pad_ "$1.min.cu.resume")" -lt 40 ]; do sleep 0.02; done
    kill -INT $!
    wait $! || [ $? = 130 ]
    cp "$1".{cu,min.cu,min.cu.resume} "$data/resume"
}

padding() { for i in $(seq 40); do echo "__device__ int pad_$i(int x) { return x + $i; }"; done; }
{ padding && echo '__global__ void k(float *p) { __shared__ float big[80000]; big[*(int *)p] = 1; *p = big[1]; }'; } >inferred.cu
{ padding && echo 'static_assert(sizeof(int) == 3, "odd");'; } >named.cu
stop_early inferred -- -arch=sm_80 -cubin
stop_early named --err-msg 'failed: odd' -- g++ -x c++ -D__device__= -fsyntax-only {}
