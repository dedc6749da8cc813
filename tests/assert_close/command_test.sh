# The assert_close command, on files that NumPy and safetensors wrote and on damaged ones.
. "$KERF_SOURCE/tests/support/lib.sh"

data=$KERF_SOURCE/testcases/assert_close
reference=$data/float32.npy

# write_npy PATH HEADER DATA_BYTES
write_npy() {
    printf '\x93NUMPY\x01\x00%b\x00%s' "\\x$(printf %02x ${#2})" "$2" >"$1"
    head -c "$3" /dev/zero >>"$1"
}

# write_safetensors PATH HEADER DATA_BYTES
write_safetensors() {
    printf '%b\0\0\0\0\0\0\0%s' "\\x$(printf %02x ${#2})" "$2" >"$1"
    head -c "$3" /dev/zero >>"$1"
}

# expect_refusal PATTERN ARGUMENT...
expect_refusal() {
    local pattern=$1
    shift
    expect_status 2 assert_close "$@"
    expect_stderr "^assert_close: error: .*$pattern"
}

test_reads_every_npy_version_byte_order_and_layout() {
    for name in version2 version3 big_endian_fortran_float64; do
        expect_status 0 assert_close "$data/$name.npy" "$reference" --ulp 0
        expect_stdout '^close: 24 of 24'
    done
    expect_status 1 assert_close "$data/version2.npy" "$reference" --check-dtype
}

test_reads_headers_as_other_writers_spell_them() {
    write_npy a.npy "{\"shape\":(2L,3L),\"fortran_order\":False,\"descr\":\"<f4\"}" 24
    write_npy b.npy "{'descr': '<V2', 'fortran_order': True, 'shape': (2, 3), }   " 12
    expect_status 0 assert_close a.npy b.npy
    expect_stdout 'float32 against bfloat16, shape \[2, 3\]'
}

test_reads_bfloat16_saved_as_integers() {
    expect_status 1 assert_close "$data/bfloat16_as_int16.npy" "$reference"
    expect_status 0 assert_close "$data/bfloat16_as_int16.npy" "$reference" --dtype bf16
}

test_reads_raw_files() {
    tail -c 96 "$reference" >'my out.bin'
    tail -c 192 "$data/version3.npy" >integers.bin
    expect_status 0 assert_close 'my out.bin' "$reference" --dtype float32
    expect_status 0 assert_close 'my out.bin' integers.bin --dtype f32 --expected-dtype int64 --shape 4x6
    expect_stdout 'shape \[4, 6\]'
    expect_refusal 'give --dtype' 'my out.bin' "$reference"
    expect_refusal 'takes 100 bytes, but there are 96' 'my out.bin' 'my out.bin' --dtype float32 --shape 5,5
    expect_refusal 'more data than the shape holds' 'my out.bin' "$reference" --dtype float16
}

test_reads_raw_files_from_an_offset() {
    cp "$reference" a.npy
    tail -c 99 a.npy >odd.bin
    tail -c 96 a.npy | cat - a.npy >long.bin
    expect_status 0 assert_close odd.bin a.npy --dtype float32 --offset 3
    expect_status 0 assert_close odd.bin long.bin --dtype float32 --offset 7 --expected-offset 4 --shape 23
    expect_refusal 'more data than the shape holds' long.bin a.npy --dtype float32 --offset 0
    expect_refusal 'past the offset are not a whole number' odd.bin a.npy --dtype float32 --offset 2
    expect_refusal 'leaves none of its 99 bytes' odd.bin a.npy --dtype float32 --offset 100
    expect_refusal 'offset is for a raw file' a.npy a.npy --offset 4
}

test_squeeze_accepts_axes_of_size_1() {
    write_npy a.npy "{'descr': '<f4', 'fortran_order': False, 'shape': (1, 2, 3, 1, 4)}" 0
    tail -c 96 "$reference" >>a.npy
    expect_refusal 'only axes of size 1 differ, which --squeeze accepts' a.npy "$reference"
    expect_status 0 assert_close a.npy "$data/big_endian_fortran_float64.npy" --squeeze
    expect_status 0 assert_close "$data/big_endian_fortran_float64.npy" a.npy --squeeze
    expect_stdout 'shape \[1, 2, 3, 1, 4\]'
}

test_complex_numbers_differ_by_their_distance() {
    expect_status 0 assert_close "$data/complex.npy" "$reference"
    expect_refusal 'ULP' "$data/complex.npy" "$reference" --ulp 1
    printf '\0\0\x40\x40\0\0\x80\x40' >a.bin
    printf '\0\0\0\0\0\0\0\0' >e.bin
    expect_status 0 assert_close a.bin e.bin --dtype complex64 --atol 5
    expect_status 1 assert_close a.bin e.bin --dtype complex64 --atol 4.9
    expect_stdout '5 at \[0\]: actual 3\+4j, expected 0\+0j'
}

test_reads_both_formats_of_torch_save() {
    expect_status 0 assert_close "$data/things.pt" "$data/things_old_format.pt" --check-dtype
    expect_stdout '^7 tensors: 7 close'
    echo '0 3; 1 4; 2 5' | tr ';' '\n' >transposed.txt
    expect_status 0 assert_close "$data/things.pt" transposed.txt --tensor views.0
}

test_matches_safetensors_by_name() {
    expect_status 1 assert_close "$data/types_one_wrong.safetensors" "$data/types.safetensors"
    expect_stdout '^float16: not close: 1 of 24'
    expect_stdout '2 at \[1, 2, 3\]: actual 9, expected 7'
    expect_stdout '^10 tensors: 9 close, 1 not close'
    for type in float64 bfloat16 float8_e4m3fn int8; do
        expect_status 0 assert_close "$data/types.safetensors" "$reference" --tensor $type
    done
    expect_refusal 'choose one with --tensor' "$data/types.safetensors" "$reference"
    expect_refusal "no tensor 'q'" "$data/types.safetensors" "$reference" --tensor q
}

test_a_tensor_without_a_partner_is_an_error() {
    write_safetensors one.safetensors '{"extra":{"dtype":"U8","shape":[1],"data_offsets":[0,1]}}' 1
    expect_refusal 'extra: .*types.safetensors has no such tensor' one.safetensors "$data/types.safetensors"
    expect_stderr 'int8: one.safetensors has no such tensor'
}

test_a_tensor_of_an_unsupported_type_leaves_the_others_to_compare() {
    write_safetensors a '{"s":{"dtype":"F4","shape":[4],"data_offsets":[0,2]},
        "w":{"dtype":"U8","shape":[3],"data_offsets":[2,5]}}' 5
    expect_refusal "s: a: unsupported type 'F4'" a a
    expect_stdout '^w .* close'
    expect_status 0 assert_close a a --tensor w
}

test_bounds_change_the_verdict() {
    set -- "$data/types_one_wrong.safetensors" "$data/types.safetensors" --quiet
    expect_status 0 assert_close "$@" --rtol 0 --atol 2
    expect_equal "$(cat "$CAPTURE/stdout")" ""
    expect_status 1 assert_close "$@" --rtol 0.28 --atol 0
    expect_status 0 assert_close "$@" --baseline "$1" --baseline-factor 1
    expect_status 1 assert_close "$@" --baseline "$1" --baseline-factor 0.9
    printf '\0\0\xc0\x7f' >nan.bin
    expect_status 1 assert_close nan.bin nan.bin --dtype float32
    expect_status 0 assert_close nan.bin nan.bin --dtype float32 --equal-nan
}

test_refuses_files_that_are_cut_off() {
    for size in 3 9 60 128 223; do
        head -c $size "$reference" >cut.npy
        expect_refusal 'cut.npy: .*cut off' cut.npy "$reference"
    done
    for size in 5 100 1400; do
        head -c $size "$data/types.safetensors" >cut.safetensors
        expect_refusal 'cut.safetensors: .*cut off' cut.safetensors "$data/types.safetensors"
    done
}

test_refuses_npy_files_that_lie() {
    local start="{'descr': '<f4', 'fortran_order': False, 'shape':"
    write_npy a.npy "$start (2,)}" 12
    expect_refusal 'more data than the shape holds' a.npy a.npy
    write_npy a.npy "$start (4294967296, 4294967296)}" 0
    expect_refusal 'too many elements' a.npy a.npy
    write_npy a.npy "$start (-1,)}" 4
    expect_refusal 'not a shape' a.npy a.npy
    write_npy a.npy "$start (1,)" 4
    expect_refusal 'header is damaged' a.npy a.npy
    write_npy a.npy "{'descr': '<M8[s]', 'fortran_order': False, 'shape': (1,)}" 8
    expect_refusal "unsupported type '<M8" a.npy a.npy
}

test_refuses_safetensors_files_that_lie() {
    local entry='{"dtype":"F32","shape":[2],"data_offsets"'
    write_safetensors a "{\"x\":$entry:[0,4]}}" 4
    expect_refusal "tensor 'x': .*takes 8 bytes, but there are 4" a a
    write_safetensors a "{\"x\":$entry:[0,8]},\"y\":$entry:[4,12]}}" 12
    expect_refusal "'y' overlaps" a a
    write_safetensors a "{\"x\":$entry:[0,8]},\"x\":$entry:[8,16]}}" 16
    expect_refusal 'duplicate' a a
    write_safetensors a "{\"x\":$entry:[0,8]}}" 9
    expect_refusal 'belong to no tensor' a a
}

test_refuses_what_is_no_tensor_file() {
    : >empty.bin
    printf 'PK\3\4rest' >model.pt
    expect_refusal 'empty' empty.bin empty.bin --dtype float32
    expect_refusal 'zip archive' model.pt "$reference"
    expect_refusal 'missing.npy: No such file' missing.npy "$reference"
    expect_refusal 'not a regular file' /dev/null "$reference"
}

test_refuses_bad_usage() {
    cp "$reference" a.npy
    write_npy b.npy "{'descr': '<f4', 'fortran_order': False, 'shape': (24,)}" 96
    expect_refusal 'actual is \[24\], expected is \[2, 3, 4\]' b.npy a.npy
    expect_refusal 'two files' a.npy
    expect_refusal "'-1'" a.npy a.npy --rtol -1
    expect_refusal 'needs a value' a.npy a.npy --atol
    expect_refusal "unknown type 'real'" a.npy a.npy --dtype real
    expect_refusal 'is the input' a.npy a.npy --json ./a.npy
    expect_refusal 'is for raw files' b.npy b.npy --shape 4,6
    expect_refusal 'a path each' a.npy a.npy --json - --image -
    expect_refusal 'a path each' a.npy a.npy --json out --image ./out
    cmp a.npy "$reference"
}

test_text_is_not_read_as_raw_elements_unasked() {
    local text
    for text in '1.0\n2.0\n3.0\n' '1,2,3\n' '\xef\xbb\xbf1;2\r\n3' 'gr\xf6\xdfe,x\n1,2\n3,4\n' '\xff\xfe1\x00,\x002\x00' 'nan\n'; do
        printf %b "$text" >a.bin
        expect_refusal 'it is text' a.bin a.bin --dtype uint8
        expect_status 0 assert_close a.bin a.bin --dtype uint8 --force-raw
    done
    printf '1,2$' >a.bin
    expect_status 0 assert_close a.bin a.bin --dtype float32
}

test_metadata_is_any_json_and_names_steer_no_terminal() {
    local header='{"__metadata__":{"a":"b\u0000c"},"x\u001b]\u009b":{"dtype":"U8","shape":[1],"data_offsets":[0,1]}}'
    printf '%b%s1' "\\x$(printf %02x ${#header})\\0\\0\\0\\0\\0\\0\\0" "$header" >a.safetensors
    expect_status 0 assert_close a.safetensors a.safetensors
    expect_stdout '^x\?]\?: '
}

test_writes_json_and_an_image() {
    need jq
    expect_status 1 assert_close "$data/types_one_wrong.safetensors" "$data/types.safetensors" --json - --image map.png
    expect_equal "$(jq -c '[.verdict, (.tensors[] | select(.mismatches > 0) | .name, .max_absolute.index)]' \
        "$CAPTURE/stdout")" '["not_close","float16",[1,2,3]]'
    expect_equal "$(head -c 4 map.png | tail -c 3)" PNG
    expect_status 2 assert_close missing.npy "$reference" --json report.json
    expect_equal "$(jq -r .verdict report.json)" cannot_compare
}

run_tests
