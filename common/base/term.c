#include "common/base/term.h"

#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "common/base/str.h"

bool term_is_live(FILE *stream) {
    const char *kind = getenv("TERM");
    return isatty(fileno(stream)) && !(kind && str_equal(kind, "dumb"));
}

static enum color_choice color_choice;

void term_choose_color(enum color_choice choice) {
    color_choice = choice;
}

bool term_has_color(FILE *stream) {
    if (color_choice != COLOR_AUTO)
        return color_choice == COLOR_ALWAYS;
    const char *refusal = getenv("NO_COLOR");
    return term_is_live(stream) && !(refusal && *refusal);
}

int term_columns(FILE *stream) {
    struct winsize size;
    return ioctl(fileno(stream), TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : 80;
}
