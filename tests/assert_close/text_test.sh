# Numbers as text: what people save gives the numbers that they meant, or an error that names the cause.
. "$KERF_SOURCE/tests/support/lib.sh"

data=$KERF_SOURCE/testcases/assert_close

test_spellings_of_one_matrix() {
    printf '1.5 -2 1234.25\n0 0.125 6\n' >expected.txt
    local text
    for text in \
        '1.5,-2,1234.25\n0,0.125,6' \
        '\xef\xbb\xbf1.5, -2, 1234.25,\r\n\r\n0, .125, +6.,\r\n,,,\r\n' \
        '# a note\r  1.5e+00  -2.0E0  1.23425e3 \r  0 0x1p-3 0x6\r' \
        'A title\n\nColumn 1,"gr\xf6\xdfe, cm",c\n(m),(s),\n"1.5","\xe2\x88\x922","1234.25"\nFALSE,0.125,6\n' \
        '1,5;-2;1234,25\n0;0,125;6\n' \
        'sep=|\n1.5|-2|1234.25\n0|0.125|6\n' \
        '1,5\t-2\t1234,25\t\n0\t0,125\t6\t\n' \
        '"1,5",-2,"1234,25"\n0,"0,125",6\n' \
        ',0,1,2\n0,1.5,-2,1234.25\n1,0,0.125,6\n' \
        '"","V1","V2","V3"\n"one",1.5,-2,1234.25\n"two",0,0.125,6\n' \
        '[[1.5 -2.\n  1234.25]\n [0. 0.125 6.]]\n' \
        '[1.5, -2, 1234.25]\n[0, 0.125, 6]\n' \
        "tensor([[1.5, -2., 1234.25],\n [0., 0.125, 6.]], device='cuda:0')\n"; do
        printf %b "$text" >a.CSV
        expect_status 0 assert_close a.CSV expected.txt --rtol 0 --atol 0
        expect_stdout 'float64, shape \[2, 3\]'
    done
}

# refuses TEXT PATTERN
refuses() {
    printf %b "$1" >a.csv
    printf '1 2\n3 4\n5 6\n' >expected.txt
    expect_status 2 assert_close a.csv expected.txt
    expect_stderr "$2"
}

test_what_is_unclear_is_refused() {
    refuses '1,,2\n' 'a.csv: line 1: a cell is empty'
    refuses '1\n""\n' 'line 2: a cell is empty'
    refuses '#DIV/0!\n1\n' "line 1: '#DIV/0!' is not a number"
    refuses 'n/a\n1\n' "line 1: 'n/a' is not a number"
    refuses '(2.5)\n1\n' "line 1: '\(2.5\)' is not a number"
    refuses 'a,b\r\n1,2\r\nx,y\r\n' "line 3: 'x' is not a number"
    refuses '"1,234.5",2\n' 'leave out thousands separators'
    refuses '1,234;2\n' "'1,234' may have decimals or a thousands separator"
    refuses '1.234;2\n' "'1.234' may have decimals or a thousands separator"
    refuses '1,5;2.000\n' "'1,5' has a comma but '2.000' a point"
    refuses '1,05\n2,5\n' 'sep=;'
    refuses '1,5\n2,5\n' 'shapes differ.*sep=;'
    refuses '1,2,3\n4,5\n' 'line 2: the rows differ in length'
    refuses '1 2 3\n4\n5 6 7\n' 'line 3: the rows differ in length'
    refuses '0,1\n1,2\n3,4\n5,6\n' 'line 1 numbers the columns'
    refuses 'oops\n2\n3\n4\n5\n6\n' 'line 1 was taken for a heading'
    refuses '1,2,3\n4,5,6\n' 'actual is \[2, 3\], expected is \[3, 2\]; actual is expected reshaped'
    refuses '1e999\n' 'too large'
    refuses '[1 2 ... 5 6]' 'were not printed'
    refuses '[[1 2] [3]]' 'not as long'
    refuses '[[1 2] [3 4]' 'cut off'
    refuses '[0] 1.5\n' 'outside the brackets'
    refuses 'a,b\n' 'without a row of numbers'
    refuses '\xff\xfe1\x00,\x002\x00' 'UTF-16'
    refuses '1,2\n\x00\x00' 'zero byte'
}

test_text_takes_the_other_files_shape() {
    { seq 0 15; seq 0 7; } >column.txt
    xargs -n 4 <column.txt >rows.txt
    xargs -n 7 <column.txt >wrapped.txt
    xargs -n 6 <column.txt >unrelated.txt
    for name in column rows wrapped; do
        expect_status 0 assert_close $name.txt "$data/float32.npy" --check-dtype
        expect_stdout 'int64 against float32, shape \[2, 3, 4\]'
    done
    expect_status 2 assert_close unrelated.txt "$data/float32.npy"
    expect_status 0 assert_close unrelated.txt "$data/float32.npy" --shape 2,3,4
    expect_status 2 assert_close rows.txt column.txt --shape 5,5
    expect_stderr 'has 24 numbers, where --shape needs 25'
    tail -c 96 "$data/float32.npy" >raw.bin
    expect_status 0 assert_close raw.bin rows.txt --dtype float32
    expect_stdout 'shape \[6, 4\]'
}

test_integers_are_exact_and_specials_are_read() {
    echo 18446744073709551615 >a.txt
    echo 18446744073709551614 >b.txt
    expect_status 1 assert_close a.txt b.txt
    expect_stdout 'actual 18446744073709551615, expected 18446744073709551614'
    echo -9223372036854775808 -1 >a.txt
    echo -9223372036854775807 -1 >b.txt
    expect_status 1 assert_close a.txt b.txt
    echo 1.00000001e+08 >a.txt
    echo 100000000.0 >b.txt
    expect_status 1 assert_close a.txt b.txt
    echo '-nan inf -inf' >a.txt
    echo 'NaN,Infinity,-Inf' >b.txt
    expect_status 0 assert_close a.txt b.txt --equal-nan
}

test_says_when_too_few_digits_were_printed() {
    echo 123.456789 0.00123456789 >exact.txt
    echo 123.457 0.00123457 >g.txt
    echo 123.46 0.00 >f.txt
    echo 123.459 0.00123457 >wrong.txt
    expect_status 1 assert_close g.txt exact.txt
    expect_stdout 'actual has so few digits.*--rtol 1e-05'
    expect_status 1 assert_close exact.txt f.txt
    expect_stdout 'expected has so few digits.*--atol 0.01'
    expect_status 1 assert_close wrong.txt exact.txt
    expect_no_match hint "$CAPTURE/stdout"
}

run_tests
