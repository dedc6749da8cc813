# kerf-attn check and bench on Python functions, on the CPU.
. "$KERF_SOURCE/tests/support/lib.sh"
. "$KERF_SOURCE/tests/kernels/planted/planted.sh"

need jq
need_torch
export PYTHONDONTWRITEBYTECODE=1 PYTEST_DISABLE_PLUGIN_AUTOLOAD=1
mine=(--python "$planted/cpu_attention.py" --device cpu --jobs 1)

test_a_right_function_passes_in_every_form() {
    expect_status 0 kerf-attn check "$planted/small.cases" "${mine[@]}" --json out.json \
        --case 'dim=16 seq=9 {sinks|dropout=0.1|graph}' --case seq=4096
    expect_stdout '^Testing flash_attn_func, flash_attn_varlen_func, flash_attn_with_kvcache of '
    expect_equal "$(jq -c '[.passed, .failed, .skipped, .findings]' out.json)" '[30,0,4,[]]'
    expect_stdout "1 skipped: .*unexpected keyword argument 'sinks'"
}

test_each_planted_bug_is_shrunk_and_explained() {
    # Each costs an import of PyTorch.
    local count=10
    if is_sanitized; then count=2; fi
    for bug in $(planted_bugs | head -n $count); do
        PLANTED_BUG=$bug expect_status 1 kerf-attn check "$planted/small.cases" "${mine[@]}" --no-save
        is_explained "$bug" "$CAPTURE/stdout" || fail "$bug"
        expect_equal "$(grep -c '^Finding' "$CAPTURE/stdout")" 1
    done
}

test_the_written_tests_fail_until_the_bug_is_mended() {
    "$python" -c 'import pytest' || skip "pytest is not installed"
    PLANTED_BUG=dk_not_summed,append_forgotten,exception expect_status 1 kerf-attn check "${mine[@]}" --json out.json \
        --case 'dim=8 kv_heads=1 lens=4,2 backward' --case 'dim=8 seq=4 page=2 append=2' --case 'dim=8 seq=7'
    expect_equal "$(jq -r '.findings[].explanation' out.json | cut -d' ' -f1-4 | sort | paste -sd,)" \
        'appended_k and appended_v are,dk is wrong only,it gives an error'
    expect_stdout 'ValueError: cannot take 7 rows'
    [ "$(cat kerf-failures/test_*.py | wc -l)" -le 75 ] || fail "the tests are long"
    PLANTED_BUG=dk_not_summed,append_forgotten,exception expect_status 1 "$python" -m pytest -q kerf-failures
    expect_stdout '^3 failed'
    expect_status 0 "$python" -m pytest -q kerf-failures
}

test_a_crash_or_a_hang_fails_one_case() {
    PLANTED_BUG=segfault expect_status 1 kerf-attn check "${mine[@]}" --case 'dim=8 seq={200|20|130|30}' --no-save
    expect_stdout '^2 passed, 2 failed, 0 skipped in'
    expect_stdout 'crash: Python died of SIGSEGV'
    expect_stdout 'cpu_attention.py", line [0-9]+ in misbehave'
    expect_stdout '^Finding: it crashes only when seq_k is more than 128$'
    PLANTED_BUG=hang expect_status 1 kerf-attn check "${mine[@]}" --case 'dim=8 seq_k=200 seq_q=1' \
        --case 'dim=8 seq_q=300 seq_k=9' --timeout 3 --explain 0
    expect_stdout '^1 passed, 1 failed, 0 skipped in'
    expect_stdout 'hung: no end after 3 s'
}

test_conventions_are_options_and_a_finding_suggests_them() {
    cat >other.py <<'END'
import math, torch
def attention(q, k, v, causal=False, return_lse=False):
    assert q.is_contiguous(), "contiguous only"
    scores = q.float() @ k.float().mT / math.sqrt(q.shape[-1])
    scores = scores.masked_fill(torch.ones(scores.shape[-2:]).triu(1).bool() & causal, -math.inf)
    return scores.softmax(-1) @ v.float(), (scores.logsumexp(-1) / math.log(2)).nan_to_num(neginf=math.inf)
END
    local options=(--python other:attention --device cpu -j1 --no-save --layout bhsd --lse log2 --empty-lse inf
        --skip-errors 'contiguous only' --with dim=8 --case 'seq_q=9 seq_k={0|9|30} {causal|}' --case layout=padded)
    expect_status 1 kerf-attn check "${options[@]}"
    expect_stdout 'it passes with --causal-corner top-left'
    expect_stdout "rerun: kerf-attn check --python other:attention --device cpu .* --layout bhsd .* --case "
    expect_status 0 kerf-attn check "${options[@]}" --causal-corner top-left
    expect_stdout '^6 passed, 0 failed, 1 skipped'
}

test_an_adapter_declares_its_conventions_and_can_be_timed() {
    expect_status 0 kerf-attn bench --adapter sdpa:math --device cpu --json - --repeats 2 \
        --case 'dim=16 heads=4 kv_heads=2 seq_q=20 seq_k=50 {causal|left=7 backward}'
    expect_equal "$(jq -c '[.results[].timing.median_us > 0]' "$CAPTURE/stdout")" '[true,true]'
}

test_mistakes_are_named() {
    expect_status 2 kerf-attn check --python math:nothing --device cpu
    expect_stderr "cannot load math:nothing: AttributeError: .*'nothing'"
    KERF_PYTHON=false expect_status 2 kerf-attn check --python a:b
    expect_stderr 'KERF_PYTHON names a Python'
    CUDA_VISIBLE_DEVICES='' expect_status 77 kerf-attn check --python a:b --case seq=1
    expect_stdout 'sees no GPU; --device cpu'
    expect_status 2 kerf-attn check --python a:b --library c.so
    expect_status 2 kerf-attn check --layout bhsd
    expect_status 2 kerf-attn check --python a:b --empty-lse 7
    expect_stderr 'empty-lse is -inf, inf, 0 or any'
}

run_tests
