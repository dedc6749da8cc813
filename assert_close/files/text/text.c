#include "assert_close/files/text/text.h"

#include <inttypes.h>

#include "assert_close/files/formats.h"
#include "common/base/str.h"

enum { LINES_PER_UPDATE = 1024 };

// Or the fence around pasted text. A spreadsheet's errors start with # too.
static bool is_comment(char *line) {
    char *end = line + strcspn(line, " \t,;"), after = *end;
    *end = 0;
    bool is_one = (*line == '#' && !resembles_number(line)) || str_starts_with(line, "```");
    *end = after;
    return is_one;
}

char *text_next_line(struct text_reader *reader) {
    const struct tensor_file *file = reader->file;
    while (reader->at < reader->end) {
        const char *start = reader->at, *stop = start;
        while (stop < reader->end && *stop != '\n' && *stop != '\r')
            stop++;
        reader->at =
            stop + (stop < reader->end) + bytes_start_with(stop, (size_t)(reader->end - stop), "\r\n");
        if (++reader->line_number % LINES_PER_UPDATE == 0 && file->options.progress)
            progress_update(file->options.progress, "reading %s: %zu%%", file->path,
                            100 * (size_t)(stop - file->map.data) / file->map.size);
        strbuf_set_len(&reader->line, 0);
        strbuf_add(&reader->line, start, (size_t)(stop - start));
        char *first = reader->line.data + strspn(reader->line.data, " \t");
        if (*first && !is_comment(first))
            return reader->line.data;
    }
    reader->line_number = 0;
    return NULL;
}

static bool list_text(struct tensor_file *file, struct error *error) {
    if (is_utf16(&file->map))
        return error_set(error, "it is text in UTF-16: save it as UTF-8");
    vec_push(&file->tensors, (struct named_tensor){0});
    return true;
}

static bool apply_shape(const struct shape *shape, struct loaded_tensor *loaded, struct error *error) {
    int64_t count = shape_elements(&loaded->tensor.shape);
    loaded->shape_source = shape ? SHAPE_STATED : SHAPE_OF_ROWS;
    if (shape && shape_elements(shape) != count)
        return error_set(error, "it has %" PRId64 " numbers, where --shape needs %" PRId64 "%s%s", count,
                         shape_elements(shape), *loaded->remark ? "; " : "", loaded->remark);
    if (shape)
        loaded->tensor.shape = *shape;
    tensor_pack_strides(&loaded->tensor, false);
    return true;
}

static bool read_numbers(struct text_reader *reader, struct loaded_tensor *loaded, struct error *error) {
    const struct mapped_file *map = &reader->file->map;
    if (memchr(map->data, 0, map->size))
        return error_set(error, "it is not text, or is damaged: it has a zero byte");
    char *line = text_next_line(reader);
    if (line && !(starts_brackets(line) ? brackets_read : table_read)(reader, line, loaded, error))
        return reader->line_number && error_prefix(error, "line %zu", reader->line_number);
    return reader->numbers.values.len || error_set(error, "it is text without a row of numbers");
}

static bool load_text(struct tensor_file *file, size_t part, struct loaded_tensor *loaded,
                      struct error *error) {
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    (void)part;
    struct text_reader reader = {file, file->map.data, file->map.data + file->map.size, .line = {0}};
    reader.at += bytes_start_with(reader.at, file->map.size, byte_order_mark) ? strlen(byte_order_mark) : 0;
    bool read = read_numbers(&reader, loaded, error) &&
                numbers_finish(&reader.numbers, file->options.type, loaded, error);
    strbuf_release(&reader.line);
    vec_release(&reader.numbers.values);
    free(file->state);
    file->state = (void *)loaded->tensor.data;
    if (!read && file->options.type)
        error_prefix(error, "read as text (--force-raw reads its bytes)");
    return read && apply_shape(file->options.shape, loaded, error);
}

const struct tensor_format text_format = {list_text, load_text, free, .takes_shape = true};
