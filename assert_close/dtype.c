#include "assert_close/dtype.h"

#include <strings.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "assert_close/include/kerf/assert_close.h"
#include "assert_close/minifloat.h"
#include "assert_close/vectorized.h"
#include "common/base/alloc.h"
#include "common/base/str.h"
#include "common/base/strbuf.h"

// NOLINTBEGIN(bugprone-macro-parentheses, bugprone-signed-char-misuse): the arguments are types
#define WIDEN(name, stored, wide, decode)                                                                    \
    VECTORIZED static void name##_##wide##s(const void *from, wide *restrict to, size_t count) {             \
        const stored *restrict elements = from;                                                              \
        for (size_t i = 0; i < count; i++)                                                                   \
            to[i] = (wide)decode(elements[i]);                                                               \
    }
#define WIDEN_BOTH(name, stored, decode)                                                                     \
    WIDEN(name, stored, float, decode) WIDEN(name, stored, double, decode)
#define NARROW(name, stored, encode)                                                                         \
    static void name##_store(const double *from, void *to, size_t count) {                                   \
        for (size_t i = 0; i < count; i++)                                                                   \
            ((stored *)to)[i] = (stored)encode(from[i]);                                                     \
    }
#define AS_IS(value) (value)
#define AS_TRUTH(value) ((value) != 0)
#define AS_E4M3FNUZ(bits) fnuz_to_float(bits, 3, 8)
#define AS_E5M2FNUZ(bits) fnuz_to_float(bits, 2, 16)

WIDEN(f64, double, double, AS_IS)
WIDEN_BOTH(f32, float, AS_IS)
WIDEN(portable_f16, uint16_t, float, float16_to_float)
WIDEN(f16, uint16_t, double, float16_to_float)
WIDEN_BOTH(bf16, uint16_t, bfloat16_to_float)
WIDEN_BOTH(e4m3, uint8_t, e4m3_to_float)
WIDEN_BOTH(e5m2, uint8_t, e5m2_to_float)
WIDEN_BOTH(e4m3fnuz, uint8_t, AS_E4M3FNUZ)
WIDEN_BOTH(e5m2fnuz, uint8_t, AS_E5M2FNUZ)
WIDEN_BOTH(e8m0, uint8_t, e8m0_to_float)
WIDEN(i64, int64_t, double, AS_IS)
WIDEN(u64, uint64_t, double, AS_IS)
WIDEN(i32, int32_t, double, AS_IS)
WIDEN(u32, uint32_t, double, AS_IS)
WIDEN_BOTH(i16, int16_t, AS_IS)
WIDEN_BOTH(u16, uint16_t, AS_IS)
WIDEN_BOTH(i8, int8_t, AS_IS)
WIDEN_BOTH(u8, uint8_t, AS_IS)
WIDEN_BOTH(b8, uint8_t, AS_TRUTH)
NARROW(f64, double, AS_IS)
NARROW(f32, float, AS_IS)
NARROW(f16, uint16_t, float16_from_double)
NARROW(bf16, uint16_t, bfloat16_from_double)
NARROW(e4m3, uint8_t, e4m3_from_double)
NARROW(e5m2, uint8_t, e5m2_from_double)
// NOLINTEND(bugprone-macro-parentheses, bugprone-signed-char-misuse)

#ifdef __x86_64__
// Compilers do not find this instruction by themselves.
__attribute__((target("f16c"))) static size_t widen_by_eights(const uint16_t *from, float *to, size_t count) {
    size_t done = 0;
    for (; done + 8 <= count; done += 8)
        _mm256_storeu_ps(to + done, _mm256_cvtph_ps(_mm_loadu_si128((const void *)(from + done))));
    return done;
}
#endif

static void f16_floats(const void *from, float *to, size_t count) {
    size_t done = 0;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2")) // every such CPU has F16C, which older compilers cannot ask about
        done = widen_by_eights(from, to, count);
#endif
    portable_f16_floats((const uint16_t *)from + done, to + done, count - done);
}

// clang-format off
static const struct dtype dtypes[] = {
    {"float64",  "fp64", "F64",  "f8",       {kDLFloat, 64, 1},  52, -1022, 1e-7,   1e-7, NULL,        f64_doubles,  f64_store},
    {"float32",  "fp32", "F32",  "f4",       {kDLFloat, 32, 1},  23, -126,  1.3e-6, 1e-5, f32_floats,  f32_doubles,  f32_store},
    {"float16",  "fp16", "F16",  "f2",       {kDLFloat, 16, 1},  10, -14,   1e-3,   1e-5, f16_floats,  f16_doubles,  f16_store},
    {"bfloat16", "bf16", "BF16", "bfloat16", {kDLBfloat, 16, 1}, 7,  -126,  1.6e-2, 1e-5, bf16_floats, bf16_doubles, bf16_store},
    {"float8_e4m3fn", "e4m3", "F8_E4M3", "float8_e4m3fn", {KERF_DL_FLOAT8_E4M3FN, 8, 1}, 3, -6, 0, 0,
     e4m3_floats, e4m3_doubles, e4m3_store},
    {"float8_e5m2",   "e5m2", "F8_E5M2", "float8_e5m2",   {KERF_DL_FLOAT8_E5M2, 8, 1},   2, -14, 0, 0,
     e5m2_floats, e5m2_doubles, e5m2_store},
    {"float8_e4m3fnuz", "e4m3fnuz", "F8_E4M3FNUZ", "float8_e4m3fnuz", {KERF_DL_FLOAT8_E4M3FNUZ, 8, 1}, 3, -7,
     .to_float = e4m3fnuz_floats, .to_double = e4m3fnuz_doubles},
    {"float8_e5m2fnuz", "e5m2fnuz", "F8_E5M2FNUZ", "float8_e5m2fnuz", {KERF_DL_FLOAT8_E5M2FNUZ, 8, 1}, 2, -15,
     .to_float = e5m2fnuz_floats, .to_double = e5m2fnuz_doubles},
    {"float8_e8m0fnu",  "e8m0",     "F8_E8M0",     "float8_e8m0fnu",  {KERF_DL_FLOAT8_E8M0FNU, 8, 1},  0, -126,
     .to_float = e8m0_floats, .to_double = e8m0_doubles},
    {"complex128", NULL, "C128", "c16",       {kDLComplex, 128, 1}, 52, -1022, .rtol = 1e-7,   .atol = 1e-7},
    {"complex64",  NULL, "C64",  "c8",        {kDLComplex, 64, 1},  23, -126,  .rtol = 1.3e-6, .atol = 1e-5},
    {"complex32",  NULL, "C32",  "complex32", {kDLComplex, 32, 1},  10, -14,   .rtol = 1e-3,   .atol = 1e-5},
    {"int64",  "long",  "I64",  "i8", {kDLInt, 64, 1},      .to_double = i64_doubles},
    {"int32",  "int",   "I32",  "i4", {kDLInt, 32, 1},      .to_double = i32_doubles},
    {"int16",  "short", "I16",  "i2", {kDLInt, 16, 1},      .to_double = i16_doubles, .to_float = i16_floats},
    {"int8",   NULL,    "I8",   "i1", {kDLInt, 8, 1},       .to_double = i8_doubles,  .to_float = i8_floats},
    {"uint64", NULL,    "U64",  "u8", {kDLUInt, 64, 1},     .to_double = u64_doubles},
    {"uint32", NULL,    "U32",  "u4", {kDLUInt, 32, 1},     .to_double = u32_doubles},
    {"uint16", NULL,    "U16",  "u2", {kDLUInt, 16, 1},     .to_double = u16_doubles, .to_float = u16_floats},
    {"uint8",  NULL,    "U8",   "u1", {kDLUInt, 8, 1},      .to_double = u8_doubles,  .to_float = u8_floats},
    {"bool",   NULL,    "BOOL", "b1", {KERF_DL_BOOL, 8, 1}, .to_double = b8_doubles,  .to_float = b8_floats},
};
// clang-format on

const struct dtype *dtype_from_dlpack(DLDataType type) {
    for (size_t i = 0; i < COUNT_OF(dtypes); i++)
        if (dtypes[i].dlpack.code == type.code && dtypes[i].dlpack.bits == type.bits && type.lanes == 1)
            return &dtypes[i];
    return NULL;
}

const struct dtype *dtype_part(const struct dtype *type) {
    return dtype_is_complex(type) ? dtype_from_dlpack((DLDataType){kDLFloat, type->dlpack.bits / 2, 1})
                                  : type;
}

const struct dtype *dtype_from_safetensors(const char *name) {
    for (size_t i = 0; i < COUNT_OF(dtypes); i++)
        if (str_equal(dtypes[i].safetensors, name))
            return &dtypes[i];
    return NULL;
}

const struct dtype *dtype_from_npy(const char *descr) {
    for (size_t i = 0; i < COUNT_OF(dtypes); i++)
        if (str_equal(dtypes[i].npy, descr) || str_equal(dtypes[i].name, descr))
            return &dtypes[i];
    return NULL;
}

static bool is_called(const struct dtype *type, const char *name) {
    return strcasecmp(type->name, name) == 0 || (type->alias && strcasecmp(type->alias, name) == 0) ||
           strcasecmp(type->safetensors, name) == 0;
}

void dtype_list_names(struct strlist *names) {
    for (size_t i = 0; i < COUNT_OF(dtypes); i++)
        strlist_add(names, dtypes[i].name);
}

const struct dtype *dtype_from_name(const char *name, struct error *error) {
    for (size_t i = 0; i < COUNT_OF(dtypes); i++)
        if (is_called(&dtypes[i], name))
            return &dtypes[i];
    struct strbuf names = {0};
    for (size_t i = 0; i < COUNT_OF(dtypes); i++)
        strbuf_addf(&names, "%s%s", i ? ", " : "", dtypes[i].name);
    error_set(error, "unknown type '%s': the types are %s", name, names.data);
    strbuf_release(&names);
    return NULL;
}

bool kerf_to_double(DLDataType type, const void *from, double *to, size_t count) {
    const struct dtype *known = dtype_from_dlpack(type);
    if (!known || !known->to_double)
        return false;
    known->to_double(from, to, count);
    return true;
}

bool kerf_from_double(DLDataType type, const double *from, void *to, size_t count) {
    const struct dtype *known = dtype_from_dlpack(type);
    if (!known || !known->from_double)
        return false;
    known->from_double(from, to, count);
    return true;
}
