# ptxas 13.0 turns a cp.async with a cache hint into an illegal instruction when it folds a uniform register into the
# shared address. The decode kernel hides that term; without that, this variant faults.
. "$KERF_SOURCE/tests/support/lib.sh"

need nvcc
need nvdisasm

test_no_copy_has_a_uniform_term_in_its_address() {
    expect_status 0 kerf-attn emit --arch sm_90a -o decode.cu --tuning kernel=decode \
        --case 'kv_dtype=fp8 heads=8 kv_heads=2 seq_q=150 seq_k=768 causal cache sparse=mask block_q=64'
    expect_status 0 nvcc -std=c++17 -arch=sm_90a -cubin decode.cu
    nvdisasm -c decode.cubin > decode.sass
    expect_match LDGSTS decode.sass
    expect_no_match 'LDGSTS[^,]*UR' decode.sass
}

run_tests
