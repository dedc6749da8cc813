# Many tensors at once: folders, their order, and the table.
. "$KERF_SOURCE/tests/support/lib.sh"

data=$KERF_SOURCE/testcases/assert_close

names() { sed -n '2,/^$/s/ .*//p' "$CAPTURE/stdout" | xargs; }

test_the_table_names_the_first_wrong_tensor() {
    expect_status 1 assert_close "$data/layers.pt" "$data/layers_reference.npz"
    expect_equal "$(names)" "embed block.0 block.1 block.2 block.3 head"
    expect_stdout '^first to go wrong: block.2$'
    expect_equal "$(grep -c 'not close: ' "$CAPTURE/stdout")" 1
    expect_status 1 assert_close "$data/layers.pt" "$data/layers_reference.npz" --order natural --verbose
    expect_equal "$(names)" "block.0 block.1 block.2 block.3 embed head"
    expect_equal "$(grep -c '^[a-z.0-9]*: .*close: ' "$CAPTURE/stdout")" 6
}

test_the_table_shows_how_the_error_grows() {
    mkdir a e
    for layer in 1:4 2:4.00001 9:4.05 10:4.1 11:nan; do
        echo 3 4 >"e/layer${layer%:*}.txt"
        echo "3,${layer#*:}" >"a/layer${layer%:*}.csv"
    done
    expect_status 1 assert_close a e/ --atol 0.001
    expect_equal "$(names)" "layer1 layer2 layer9 layer10 layer11"
    expect_stdout '^layer9 +\[2\] +50% +0.05 +0.999982 +1.00e-02 #{7}$'
    expect_stdout '^layer11 .*NaN or inf'
    expect_stdout '^steepest growth: +layer9, to 5e\+03 times'
    expect_stdout '^largest error: +layer10, with relative L2 0.02$'
    touch -d yesterday e/layer10.txt
    expect_status 1 assert_close a e --order stored
    expect_stdout '^first to go wrong: layer10$'
}

test_folders_pair_any_formats() {
    mkdir -p a/deep e/deep a/.git
    cp "$data/layers_reference.npz" a/deep/all.npz
    ln -s "$data/layers.pt" e/deep/all.pt
    ln -s .. a/deep/loop
    cp "$data/float32.npy" e/out.npy
    tail -c 96 e/out.npy >a/out.bin
    echo 1 | tee a/twice.csv a/twice.txt e/twice.csv a/.git/hidden.txt >/dev/null
    echo 'Run 2 of 3' >e/README.txt
    printf '{"sizes": [\n1,\n2\n]}' >a/config.json
    expect_status 2 assert_close a e --dtype float32 --atol 100
    expect_stderr 'warning: e/README.txt is no file of tensors'
    expect_stderr 'twice.txt: e has no such tensor'
    expect_stdout '^9 tensors: 8 close, 0 not close, 1 not compared'
    expect_status 1 assert_close a e --tensor deep/all.head
    head -c 100 "$data/layers.pt" >a/broken.pt
    expect_status 2 assert_close a e
    expect_stderr 'broken: a/broken.pt: .*cut off'
    cp e/out.npy outside.npy
    ln -s ../outside.npy a/linked.npy
    expect_status 2 assert_close a e --json outside.npy
    cmp e/out.npy outside.npy
    mkdir empty
    expect_status 2 assert_close empty e
    expect_stderr 'empty holds no tensors'
}

run_tests
