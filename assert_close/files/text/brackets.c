// Lists in brackets, as Python prints a list, an array or a tensor, and as JSON has them.
#include "assert_close/files/text/text.h"
#include "common/base/str.h"

// Level 0 is the file itself, which may hold one list after another.
struct nest {
    struct numbers *numbers;
    int depth, number_depth;
    bool is_call; // as in array([...], dtype=float32)
    int64_t counts[MAX_DIMS], extents[MAX_DIMS];
};

static size_t call_length(const char *line) {
    size_t len = strspn(line, " \t");
    while (isalpha((unsigned char)line[len]))
        len++;
    return line[len] == '(' ? len + 1 : 0;
}

bool starts_brackets(const char *line) {
    line += call_length(line);
    line += strspn(line, " \t");
    if (*line != '[')
        return false;
    line += strspn(line, "[ \t");
    char word[16];
    snprintf(word, sizeof word, "%.*s", (int)strcspn(line, " \t\r\n,]"), line);
    return !*word || resembles_number(word);
}

static bool open_list(struct nest *nest, struct error *error) {
    if (nest->is_call && !nest->depth && nest->counts[0])
        return error_set(error, "a second array starts, where a file holds one");
    nest->counts[nest->depth]++;
    if (++nest->depth == MAX_DIMS)
        return error_set(error, "the brackets are nested deeper than %d", MAX_DIMS - 1);
    nest->counts[nest->depth] = 0;
    return true;
}

static bool close_list(struct nest *nest, struct error *error) {
    if (!nest->depth)
        return error_set(error, "a bracket closes that was never opened");
    int64_t count = nest->counts[nest->depth], *extent = &nest->extents[nest->depth];
    if (!count || (*extent && *extent != count))
        return error_set(error, "a list is empty, or not as long as those before it");
    *extent = count;
    nest->depth--;
    return true;
}

static bool take_word(struct nest *nest, char *word, struct error *error) {
    if (!nest->depth)
        return nest->is_call || error_set(error, "'%.40s' stands outside the brackets", word);
    if (!numbers_add(nest->numbers, word, error))
        return false;
    if (nest->number_depth && nest->number_depth != nest->depth)
        return error_set(error, "the numbers stand in differing depths of brackets");
    nest->number_depth = nest->depth;
    nest->counts[nest->depth]++;
    return true;
}

static bool take_line(struct nest *nest, char *at, struct error *error) {
    while (*at) {
        char *end = at + strcspn(at, " \t,[]"), stop = *end;
        *end = 0;
        if ((*at && !take_word(nest, at, error)) || (stop == '[' && !open_list(nest, error)) ||
            (stop == ']' && !close_list(nest, error)))
            return false;
        at = end + (stop != 0);
    }
    return true;
}

bool brackets_read(struct text_reader *reader, char *line, struct loaded_tensor *loaded,
                   struct error *error) {
    struct nest nest = {&reader->numbers, .is_call = call_length(line) > 0};
    for (; line; line = text_next_line(reader))
        if (!take_line(&nest, line, error))
            return false;
    if (nest.depth)
        return error_set(error, "it is cut off: a bracket never closes");
    nest.extents[0] = nest.counts[0];
    for (int level = nest.counts[0] == 1; level <= nest.number_depth; level++)
        if (!shape_append(&loaded->tensor.shape, nest.extents[level], error))
            return false;
    return true;
}
