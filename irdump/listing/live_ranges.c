#include "irdump/listing/live_ranges.h"

#include "irdump/text/scan.h"

enum { REGISTERS = 256, WIDEST = REGISTERS + 16 };

// nvdisasm leaves out the registers that a function never uses, and heads each column with its number,
// written downwards.
struct columns {
    int numbers[WIDEST];
    int first; // 0 until the heading's last row
};

static void read_heading(struct columns *columns, const char *cell, size_t width) {
    for (size_t i = 0; i < width; i++)
        if (char_is_digit(cell[i]))
            columns->numbers[i] = (columns->numbers[i] * 10 + cell[i] - '0') % 1000;
    const char *count = memchr(cell, '#', width);
    columns->first = count ? (int)(count - cell) + 2 : 0;
}

static void add_row(const struct columns *columns, long address, const char *cell, size_t width,
                    struct strbuf *table) {
    char marks[REGISTERS];
    int used = 0, count = scan_number(scan_blanks(cell));
    memset(marks, LIVE_NOT, sizeof marks);
    for (size_t i = (size_t)columns->first; i < width; i++) {
        int number = columns->numbers[i];
        if (cell[i] != LIVE_NOT && number < REGISTERS) {
            marks[number] = cell[i];
            used = number >= used ? number + 1 : used;
        }
    }
    strbuf_addf(table, "%lx\t%d\t%.*s\n", address, count < 0 ? 0 : count, used, marks);
}

void live_ranges_convert(char *printed, struct strbuf *table) {
    struct columns columns = {0};
    for (char *text; (text = scan_line(&printed));) {
        const char *start = scan_blanks(text), *name = skip_prefix(start, ".section");
        const char *cell = skip_past(text, "// |");
        size_t width = cell ? strcspn(cell, "|") : 0;
        width = width < WIDEST ? width : WIDEST;
        if (name && (name = skip_prefix(scan_blanks(name), ".text."))) {
            strbuf_addf(table, "# %.*s\n", (int)strcspn(name, ","), name);
            columns = (struct columns){0};
        } else if (cell && !columns.first) {
            read_heading(&columns, cell, width);
        } else if (cell && str_starts_with(start, "/*")) {
            add_row(&columns, strtol(start + 2, NULL, 16), cell, width, table);
        }
    }
}

void live_ranges_apply(struct listing *sass, char *table) {
    size_t at = 0, end = 0;
    for (char *text; (text = scan_line(&table));) {
        const char *name = skip_prefix(text, "# ");
        if (name) {
            const struct function *function = listing_find_function(sass, name, strlen(name));
            at = function ? function->first : 0;
            end = function ? function->end : 0;
            continue;
        }
        long address = strtol(text, &text, 16), count = strtol(text, &text, 10);
        while (at < end && sass->lines.items[at].address < address)
            at++;
        if (at < end && sass->lines.items[at].address == address && count >= 0 && count <= REGISTERS) {
            text += *text == '\t';
            sass->lines.items[at].live = (int16_t)count;
            sass->lines.items[at].marks = arena_copy(&sass->arena, text, strlen(text));
        }
    }
}
