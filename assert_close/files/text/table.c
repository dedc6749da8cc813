// Rows of numbers, as numpy.savetxt, printf, pandas and spreadsheets write them.
#include "assert_close/files/text/text.h"
#include "common/base/str.h"

static const char decimal_advice[] = "if its commas are decimal ones, add a first line sep=;";

struct table {
    struct text_reader *reader;
    char separator; // a space stands for any white space
    bool separator_is_stated, has_row_labels;
    VEC(char *) cells;
    size_t rows, width, first_line, heading_line;
    bool starts_with_indices, has_short_row, is_ragged;
};

static char choose_separator(const char *line) {
    bool quoted = false, has_comma = false, has_tab = false;
    for (; *line; line++) {
        quoted ^= *line == '"';
        if (!quoted && *line == ';')
            return ';';
        has_comma |= !quoted && *line == ',';
        has_tab |= *line == '\t';
        if (!quoted && *line == ',' && (line[1] == ' ' || line[1] == '\t'))
            return ',';
    }
    return (char)(has_tab ? '\t' : has_comma ? ',' : ' ');
}

// Cuts the next cell off, without its padding and quotes. *rest becomes NULL after the last.
static char *take_cell(char **rest, char separator) {
    const char *padding = separator == '\t' ? " " : " \t";
    char *cell = *rest + strspn(*rest, padding), *closer = *cell == '"' ? strchr(cell + 1, '"') : NULL;
    char *end = closer ? closer : cell, alone[] = {separator, 0};
    end += strcspn(end, separator == ' ' ? padding : alone);
    *rest = *end ? end + 1 : NULL;
    while (end > cell && strchr(padding, end[-1]))
        end--;
    bool is_quoted = closer && closer + 1 == end;
    end[-is_quoted] = 0;
    return cell + is_quoted;
}

// Empty cells at the end are left out.
static void split(struct table *table, char *line) {
    table->cells.len = 0;
    while (line)
        vec_push(&table->cells, take_cell(&line, table->separator));
    while (table->cells.len && !*vec_last(&table->cells))
        table->cells.len--;
}

// Whether the cells from `first` on are 0, 1, 2...: the names that pandas gives to columns.
static bool are_indices(const struct table *table, size_t first) {
    int64_t value;
    for (size_t i = first; i < table->cells.len; i++)
        if (!str_to_int(table->cells.items[i], (int64_t)(i - first), (int64_t)(i - first), &value))
            return false;
    return true;
}

static bool take_heading(struct table *table) {
    size_t numbers = 0, empty = 0;
    for (size_t i = 0; i < table->cells.len; i++) {
        numbers += resembles_number(table->cells.items[i]);
        empty += !*table->cells.items[i];
    }
    bool has_corner = empty == 1 && !*table->cells.items[0];
    if (numbers && !(has_corner && are_indices(table, 1)))
        return false;
    table->has_row_labels = has_corner;
    table->heading_line = table->reader->line_number;
    return true;
}

// With one column, nothing tells 1,5 from two cells.
static bool may_be_one_column(const struct table *table) {
    return table->separator == ',' && !table->separator_is_stated && !table->heading_line &&
           table->width <= 2 && !table->reader->numbers.are_real;
}

// A program that breaks its lines every few numbers ends with a short one.
static bool check_width(struct table *table, size_t width, struct error *error) {
    bool is_last_at_best = width < table->width && table->separator == ' ';
    bool fits = !table->has_short_row && (width == table->width || is_last_at_best);
    table->has_short_row = is_last_at_best;
    table->is_ragged |= width != table->width;
    if (fits || table->reader->file->options.shape)
        return true;
    return error_set(error, "the rows differ in length, with %zu cells in line %zu%s; %s", table->width,
                     table->first_line,
                     width == table->width ? " and fewer in the row above" : " but not here",
                     may_be_one_column(table) ? decimal_advice : "if they mean nothing, give --shape");
}

static bool take_row(struct table *table, struct error *error) {
    size_t first = table->has_row_labels, width = table->cells.len - first;
    if (!table->rows++) {
        table->width = width;
        table->first_line = table->reader->line_number;
        table->starts_with_indices = !table->heading_line && are_indices(table, 0);
    }
    for (size_t i = first; i < table->cells.len; i++)
        if (!numbers_add(&table->reader->numbers, table->cells.items[i], error))
            return false;
    const char *last = vec_last(&table->cells);
    if (width == 2 && may_be_one_column(table) && last[0] == '0' && char_is_digit(last[1]))
        return error_set(error, "'%.40s' is more like decimals than a number: %s", last, decimal_advice);
    return check_width(table, width, error);
}

static bool take_line(struct table *table, char *line, struct error *error) {
    if (!table->rows && str_starts_with(line, "sep=") && line[strlen("sep=")]) { // Excel's
        table->separator = line[strlen("sep=")];
        table->separator_is_stated = true;
        return true;
    }
    if (!table->rows && !table->separator_is_stated && !table->has_row_labels)
        table->separator = choose_separator(line);
    if (table->rows && str_equal(line, "\"\"")) // a single column's empty cell
        return numbers_add(&table->reader->numbers, line + 2, error);
    split(table, line);
    return !table->cells.len || (!table->rows && take_heading(table)) || take_row(table, error);
}

static void describe(const struct table *table, struct loaded_tensor *loaded) {
    struct shape flat = {1, {(int64_t)table->reader->numbers.values.len}};
    struct shape matrix = {2, {(int64_t)table->rows, (int64_t)table->width}};
    loaded->tensor.shape = table->is_ragged || table->rows == 1 || table->width == 1 ? flat : matrix;
    if (table->heading_line)
        snprintf(loaded->remark, sizeof loaded->remark, "its line %zu was taken for a heading",
                 table->heading_line);
    else if (table->starts_with_indices && table->rows > 1)
        snprintf(loaded->remark, sizeof loaded->remark,
                 "if its line %zu numbers the columns, start that with #", table->first_line);
    else if (table->width == 2 && may_be_one_column(table))
        snprintf(loaded->remark, sizeof loaded->remark, "%s", decimal_advice);
}

bool table_read(struct text_reader *reader, char *line, struct loaded_tensor *loaded, struct error *error) {
    struct table table = {.reader = reader};
    while (line && take_line(&table, line, error))
        line = text_next_line(reader);
    reader->numbers.points_may_group = table.separator == ';';
    describe(&table, loaded);
    vec_release(&table.cells);
    return !line;
}
