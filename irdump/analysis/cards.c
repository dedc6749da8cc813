#include "irdump/analysis/cards.h"

#include <stdlib.h>

#include "common/base/alloc.h"
#include "common/base/regex.h"
#include "irdump/text/scan.h"

// The first that matches counts, so a name as nvidia-smi prints it will do.
static const struct {
    const char *pattern;
    int capability;
} cards[] = {
    {"RTX.?50[5-9]0|RTX.?PRO", 120},
    {"GB10|Spark", 121},
    {"Thor", 110},
    {"G?B300", 103},
    {"G?B[12]00", 100},
    {"G?H(20|[128]00)", 90},
    {"RTX.?40[5-9]0|L(4|20|40S?)|RTX.*Ada", 89},
    {"Orin", 87},
    {"RTX.?30[5-9]0|A(2|10G?|16|40|[2-6][05]00)", 86},
    {"A(30|[18]00)", 80},
    {"RTX.?20[6-8]0|GTX.?16[56]0|T4", 75},
    {"V100S?", 70},
    {"GTX.?10[5-8]0|P40?", 61},
    {"P100", 60},
};

int card_capability(const char *name) {
    const char *number = skip_prefix(name, "sm_") ? name + strlen("sm_") : name;
    int major = scan_number(number);
    const char *rest = number + strspn(number, "0123456789");
    if (major > 0 && major < 100 && *rest == '.' && char_is_digit(rest[1]) && !rest[2])
        return major * 10 + rest[1] - '0';
    if (major >= 30 && major < 1000 && (!*rest || (strchr("af", *rest) && !rest[1])))
        return major;
    for (size_t i = 0; i < COUNT_OF(cards); i++) {
        char *whole = xformat("(?i)\\b(?:%s)(?:.?Ti)?\\b", cards[i].pattern);
        struct regex *pattern = regex_compile(whole, NULL);
        bool matches = regex_matches(pattern, name);
        regex_free(pattern);
        free(whole);
        if (matches)
            return cards[i].capability;
    }
    return -1;
}

// Code for one chip ends with `a`. A cubin otherwise serves the later chips of its generation, and so does
// PTX for a family, which ends with `f`. Plain PTX serves all later chips.
bool card_runs(int capability, const char *arch) {
    int built = number_after(arch, "_");
    if (str_ends_with(arch, "a"))
        return built == capability;
    if (str_starts_with(arch, "compute_") && !str_ends_with(arch, "f"))
        return built <= capability;
    return built <= capability && built / 10 == capability / 10;
}
