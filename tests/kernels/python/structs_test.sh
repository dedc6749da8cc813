# The package's copies of the C structs, and its version, which can be checked without PyTorch.
. "$KERF_SOURCE/tests/support/lib.sh"

need python3
need gcc

test_every_field_lies_where_the_header_puts_it() {
    python3 -B - "$KERF_SOURCE/kernels/python/kerf_attention/_library.py" >structs.c <<'END'
import ctypes, runpy, sys
module = runpy.run_path(sys.argv[1])
print("#include <kerf/attention.h>")
structs = {"Problem": "kerf_attn_problem", "Args": "kerf_attn_args", "Strided": "kerf_tensor", "HeadValues": "kerf_head_values"}
structs |= {"Extra": "kerf_extra", "ExtraValue": "kerf_extra_value", "Functions": "kerf_attn_functions"}
for name, c_name in structs.items():
    struct = module[name]
    print(f'_Static_assert(sizeof({c_name}) == {ctypes.sizeof(struct)}, "{name}");')
    for field, _ in struct._fields_:
        print(f'_Static_assert(offsetof({c_name}, {field}) == {getattr(struct, field).offset}, "{name}.{field}");')
for feature in module["Feature"]:
    print(f'_Static_assert(KERF_ATTN_{feature.name} == {feature.value}, "{feature.name}");')
END
    expect_match 'Args\.dsinks' structs.c
    expect_status 0 gcc -std=c11 -fsyntax-only -I"$KERF_SOURCE/kernels/include" structs.c
}

test_the_version_is_the_programs() {
    ! is_sanitized || skip "Python cannot load a library built with AddressSanitizer"
    KERF_LIBRARY_DIR=$KERF_BIN/../lib PYTHONPATH=$KERF_SOURCE/kernels/python \
        python3 -Bc 'import kerf_attention; print("kerf-attn (Kerf)", kerf_attention.__version__)' >version
    expect_status 0 cmp version <(kerf-attn --version)
}

run_tests
