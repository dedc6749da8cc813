// In both languages, the lexemes cover every byte once.
#include "common/syntax/lexer.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *text = (const char *)data;
    for (enum lexer_language language = LANGUAGE_CUDA; language <= LANGUAGE_PTX; language++) {
        struct lexer lexer = {.language = language, .at = text, .end = text + size};
        size_t covered = 0;
        for (struct lexeme lexeme; lexer_next(&lexer, &lexeme); covered += lexeme.len)
            REQUIRE(lexeme.len > 0);
        REQUIRE(covered == size);
    }
    REQUIRE(count_tokens(text, size) <= size);
    return 0;
}
