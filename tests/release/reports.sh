# The JSON reports that the first release has saved in its data, and that this build must still give. Each
# function runs in a folder with that release's dumps.

report_show_ptx() { irdump show ptx nvcc.irdump --json -; }
report_show_sass() { irdump show sass nvcc.irdump --json -; }
report_show_nvvm() { irdump show nvvm nvcc.irdump --json -; }
report_show_templates() { irdump show templates nvcc.irdump --system --depth 1 --json -; }
report_show_nvrtc() { irdump show ptx nvrtc.irdump --line 3 --json -; }
report_stats() { irdump stats nvcc.irdump --json -; }
report_passes() { irdump passes nvcc.irdump --range 0-20 --json -; }
report_diff() { irdump diff nvcc.irdump nvrtc.irdump --stage ptx --json - || [ $? = 1 ]; }

report_assert_close() {
    printf abcdefgh >actual.bin
    printf abcdefgi >expected.bin
    assert_close actual.bin expected.bin --dtype uint8 --shape 2,4 --json - || [ $? = 1 ]
}

# Of these two, only the fields stay the same.
report_fields_of_traits() { kerf-attn traits --arch sm_80 --case 'dim=16 seq=64' --json -; }

report_fields_of_autodd() {
    printf 'int kept;\nint other;\n' >fields.cu
    autodd fields.cu -q --no-libclang --err-msg kept --json - -- cat {}
}
