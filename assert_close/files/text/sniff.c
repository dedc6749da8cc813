// Telling text from raw elements, and numbers from prose, by a file's first bytes.
#include "assert_close/files/formats.h"
#include "assert_close/files/text/text.h"
#include "common/base/alloc.h"
#include "common/base/str.h"

enum { SNIFFED_BYTES = 4096 };

bool is_utf16(const struct mapped_file *map) {
    return bytes_start_with(map->data, map->size, "\xff\xfe") ||
           bytes_start_with(map->data, map->size, "\xfe\xff");
}

bool looks_like_text(const struct mapped_file *map) {
    const unsigned char *bytes = (const unsigned char *)map->data;
    size_t len = map->size < SNIFFED_BYTES ? map->size : SNIFFED_BYTES;
    size_t digits = 0, lines = 0, separators = 0, others = 0, foreign = 0;
    bool wide = is_utf16(map);
    for (size_t i = wide ? 2 : bytes_start_with(map->data, len, "\xef\xbb\xbf") ? 3 : 0; i < len; i++) {
        if (wide && !bytes[i])
            continue;
        if (bytes[i] < ' ' && !isspace(bytes[i]))
            return false;
        if (char_is_digit((char)bytes[i]))
            digits++;
        else if (strchr("\n\r", bytes[i]))
            lines++;
        else if (strchr("\t ,;.", bytes[i]))
            separators++;
        else if (bytes[i] > '~')
            foreign++;
        else
            others += !strchr("+-eE[]()\"naifNIF", bytes[i]);
    }
    bool has_number = digits || memmem(bytes, len, "nan", 3) || memmem(bytes, len, "inf", 3);
    return has_number && 3 * foreign <= len - foreign && (lines || (separators && !others && !foreign));
}

bool looks_binary(const struct mapped_file *map) {
    for (size_t i = 0; i < map->size && i < SNIFFED_BYTES; i++)
        if ((unsigned char)map->data[i] < ' ' && !isspace((unsigned char)map->data[i]))
            return !looks_like_text(map); // in UTF-16
    return false;
}

static bool is_row(char *line) {
    size_t words = 0;
    for (char *word; (word = strsep(&line, " \t,;\"\xef\xbb\xbf"));) { // the last three are a byte order mark
        if (*word && !resembles_number(word))
            return false;
        words += *word != 0;
    }
    return words;
}

double share_of_rows(const struct mapped_file *map) {
    char *start = xmemdup(map->data, map->size < SNIFFED_BYTES ? map->size : SNIFFED_BYTES), *rest = start;
    bool is_exempt = is_utf16(map) || starts_brackets(start);
    double lines = 0, rows = 0;
    for (char *line; (line = strsep(&rest, "\r\n"));) {
        lines += *line && *line != '#';
        rows += is_row(line);
    }
    free(start);
    return is_exempt ? 1 : lines ? rows / lines : 0;
}
