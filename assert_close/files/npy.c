#include "assert_close/files/npy.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "assert_close/walk.h"
#include "common/base/alloc.h"
#include "common/base/str.h"

static const char magic[] = "\x93NUMPY";
enum { MAGIC_LEN = 6, MAX_HEADER = 1 << 20, ALIGNMENT = 64, WRITE_ELEMENTS = 4096 };

// The header is a Python dict. These are its values, as source text.
struct header {
    char *descr, *fortran_order, *shape;
};

bool npy_has_magic(const char *bytes, size_t size) {
    return size >= MAGIC_LEN && memcmp(bytes, magic, MAGIC_LEN) == 0;
}

static const char *skip_space(const char *at) {
    return at + strspn(at, " \t\r\n");
}

// Copies the literal at *at, up to a ',', ':' or '}' outside brackets and quotes, without its white space.
static char *take_literal(const char **at) {
    struct strbuf text = {0};
    char quote = 0;
    for (int depth = 0; **at && (quote || depth || !strchr(",:}", **at)); ++*at) {
        char c = **at;
        if (c == quote)
            quote = 0;
        else if (!quote && (c == '\'' || c == '"'))
            quote = c;
        else if (!quote)
            depth += (c == '(' || c == '[') - (c == ')' || c == ']');
        if (quote || !isspace((unsigned char)c))
            strbuf_add_char(&text, c == '"' ? '\'' : isprint((unsigned char)c) ? c : '?');
    }
    return strbuf_detach(&text);
}

static char **header_slot(struct header *header, const char *key) {
    if (str_equal(key, "'descr'"))
        return &header->descr;
    if (str_equal(key, "'fortran_order'"))
        return &header->fortran_order;
    return str_equal(key, "'shape'") ? &header->shape : NULL;
}

static bool split_header(const char *at, struct header *header) {
    at = skip_space(at);
    if (*at != '{')
        return false;
    for (at = skip_space(at + 1); *at != '}'; at = skip_space(at + (*at == ','))) {
        char *key = take_literal(&at);
        char **slot = header_slot(header, key);
        free(key);
        if (!slot || *slot || *at != ':')
            return false;
        at++;
        *slot = take_literal(&at);
    }
    return !*skip_space(at + 1) && header->descr && header->fortran_order && header->shape;
}

static bool numpy_lacks(const struct dtype *type) {
    return str_equal(type->npy, type->name);
}

// A descr is '<f4', or for a type that NumPy lacks, one field named after it: [('bfloat16','<u2')].
static bool parse_descr(const char *descr, const struct dtype *disguised, struct tensor *tensor,
                        struct error *error) {
    char field[32] = "", quoted[32] = "";
    int end = 0;
    if (descr[0] == '[')
        sscanf(descr, "[('%31[^']','%31[^']')]%n", field, quoted, &end);
    else
        sscanf(descr, "'%31[^']'%n", quoted, &end);
    if (!end || descr[end])
        return error_set(error, "unsupported type %.200s", descr);

    const char *code = quoted + (strchr("<>|=", quoted[0]) != NULL);
    tensor->swapped = quoted[0] == (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '>' : '<');
    const struct dtype *meant = *field ? dtype_from_npy(field) : disguised;
    if (meant && numpy_lacks(meant) && *code && strchr("Viu", *code) &&
        code[1] == '0' + (int)dtype_size(meant) && !code[2])
        tensor->type = meant;
    else if (!*field) // the ml_dtypes package writes V2 and f1
        tensor->type = dtype_from_npy(str_equal(code, "V2")   ? "bfloat16"
                                      : str_equal(code, "f1") ? "float8_e5m2"
                                                              : code);
    if (str_equal(code, "O"))
        return error_set(error, "it holds pickled Python objects, and pickled code is never run");
    if (!tensor->type && str_equal(code, "V1"))
        return error_set(error, "its elements are opaque bytes: name their type with --dtype");
    return tensor->type || error_set(error, "unsupported type %.200s", descr);
}

static bool parse_header(const char *text, const struct dtype *disguised, struct tensor *tensor,
                         struct error *error) {
    struct header header = {0};
    bool valid = split_header(text, &header) && header.shape[0] == '(' &&
                 (str_equal(header.fortran_order, "True") || str_equal(header.fortran_order, "False"));
    if (!valid)
        error_set(error, "its header is damaged: it is not a dict of descr, fortran_order and shape");
    valid = valid && parse_descr(header.descr, disguised, tensor, error) &&
            shape_parse(header.shape, &tensor->shape, error);
    if (valid)
        tensor_pack_strides(tensor, str_equal(header.fortran_order, "True"));
    free(header.descr);
    free(header.fortran_order);
    free(header.shape);
    return valid;
}

bool npy_parse(const char *bytes, size_t size, const struct dtype *disguised, struct tensor *tensor,
               struct error *error) {
    *tensor = (struct tensor){0};
    if (memcmp(bytes, magic, size < MAGIC_LEN ? size : MAGIC_LEN) != 0)
        return error_set(error, "it is not a .npy file: it does not start with the magic string");
    const unsigned char *version = (const unsigned char *)bytes + (size < MAGIC_LEN ? size : MAGIC_LEN);
    size_t start = MAGIC_LEN + 2 + (size > MAGIC_LEN && version[0] == 1 ? 2 : 4), length = 0;
    if (size < start)
        return error_set(error, "it is cut off in its header, after %zu bytes", size);
    if (version[0] < 1 || version[0] > 3 || version[1])
        return error_set(error, "unknown .npy version %d.%d", version[0], version[1]);
    for (size_t i = start; i > MAGIC_LEN + 2; i--)
        length = length << 8 | (unsigned char)bytes[i - 1];
    if (length > size - start)
        return error_set(error, "it is cut off in its header, after %zu of %zu bytes", size, start + length);
    if (length > MAX_HEADER)
        return error_set(error, "its header of %zu bytes is longer than the limit of %d", length, MAX_HEADER);

    char *text = xmemdup(bytes + start, length);
    bool parsed = parse_header(text, disguised, tensor, error);
    free(text);
    tensor->data = bytes + start + length;
    return parsed && tensor_fills(tensor, size - start - length, error);
}

static void format_header(struct strbuf *out, const struct tensor *tensor) {
    const struct dtype *type = tensor->type;
    char order = dtype_size(type) == 1 ? '|' : __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '<' : '>';
    strbuf_add(out, magic, MAGIC_LEN);
    strbuf_add(out, "\1\0\0\0", 4); // the version, and room for the length
    size_t start = out->len;
    if (numpy_lacks(type))
        strbuf_addf(out, "{'descr': [('%s', '%cu%zu')], ", type->name, order, dtype_size(type));
    else
        strbuf_addf(out, "{'descr': '%c%s', ", order, type->npy);
    strbuf_add_str(out, "'fortran_order': False, 'shape': (");
    for (int axis = 0; axis < tensor->shape.ndim; axis++)
        strbuf_addf(out, "%" PRId64 ", ", tensor->shape.extents[axis]);
    strbuf_add_str(out, ")}");
    strbuf_addf(out, "%*s", (int)(ALIGNMENT - out->len % ALIGNMENT), "\n");
    out->data[start - 2] = (char)((out->len - start) & 0xff);
    out->data[start - 1] = (char)((out->len - start) >> 8);
}

static bool write_elements(FILE *file, const struct tensor *tensor) {
    struct walk walk = walk_in_index_order(&tensor->shape);
    struct reader reader = reader_open(tensor, &walk);
    _Alignas(8) char scratch[WRITE_ELEMENTS * MAX_ELEMENT_SIZE];
    for (int64_t done = 0, total = shape_elements(&tensor->shape); done < total; done += WRITE_ELEMENTS) {
        size_t count = total - done < WRITE_ELEMENTS ? (size_t)(total - done) : WRITE_ELEMENTS;
        if (fwrite(reader_fetch(&reader, done, count, scratch), dtype_size(tensor->type), count, file) !=
            count)
            return false;
    }
    return true;
}

bool npy_write(const char *path, const struct tensor *tensor, struct error *error) {
    FILE *file = fopen(path, "wbe");
    if (!file)
        return error_set_errno(error, "cannot write %s", path);
    struct strbuf header = {0};
    format_header(&header, tensor);
    bool written = fwrite(header.data, header.len, 1, file) == 1 && write_elements(file, tensor);
    written = fclose(file) == 0 && written;
    if (!written)
        error_set_errno(error, "cannot write %s", path);
    strbuf_release(&header);
    return written;
}
