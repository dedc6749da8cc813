// A stage read into one form: lines, the functions that hold them, and where in the source each came from.
// Views work on listings and know nothing of the stages' file formats.
#pragma once

#include "common/syntax/ptx_instruction.h"
#include "irdump/dump/dump.h"

enum line_kind {
    LINE_CODE,         // an instruction, or a line of C++
    LINE_CONTINUATION, // the rest of an instruction
    LINE_LABEL,
    LINE_DECLARATION,
    LINE_ASIDE, // shown, but neither counted nor compared, such as register declarations
};

enum { NO_ORIGIN = -1 };

// A place in the source, and the place at which that was inlined.
struct origin {
    int file, line;
    int caller; // an earlier origin, or NO_ORIGIN
};

struct line {
    const char *text; // without its indentation
    int origin;
    int address; // of a SASS instruction; otherwise -1
    uint8_t kind, indent;
    bool is_spill;
    int16_t live;                // registers, once live_ranges_apply() has run; otherwise -1
    const char *marks;           // then also a LIVE_ mark for each register from R0 on, or NULL
    const struct sample *sample; // from a profile, or NULL
};

struct function {
    const char *name; // mangled
    size_t first, end;
    bool is_kernel;
    const struct kernel *kernel; // its figures, or NULL
};

struct listing {
    enum artifact stage;
    struct sources *sources;
    struct strbuf text;
    struct arena arena;
    VEC(struct line) lines;
    VEC(struct origin) origins;
    VEC(struct function) functions; // in the order of their lines; in `device`, types too
    struct strmap function_index;
    VEC(struct listing) parts; // that hold the texts of appended lines
};

// Takes over `text`. `after` is for machine IR: the pass to stop at, or NULL for the last.
void listing_parse(struct listing *listing, struct dump *dump, const struct target *target,
                   enum artifact stage, struct strbuf *text, const char *after);
// For a stage that the dump holds. Release the listing either way.
bool listing_load(struct listing *listing, struct dump *dump, const struct target *target,
                  enum artifact stage, const char *after, struct error *error);
// Adds the lines and functions of another module's listing, and takes that over.
void listing_append(struct listing *listing, struct listing *part);
void listing_release(struct listing *listing);

static inline bool stage_is_cxx(enum artifact stage) {
    return stage == STAGE_II || stage == ARTIFACT_HOST_II || stage == STAGE_HOST || stage == STAGE_DEVICE;
}

static inline bool stage_is_llvm(enum artifact stage) {
    return stage == STAGE_NVVM || stage == STAGE_LLIR;
}

// LLVM's or MLIR.
static inline bool stage_is_ir(enum artifact stage) {
    return stage_is_llvm(stage) || stage == STAGE_TTIR || stage == STAGE_TTGIR;
}

// NULL when there is none.
const struct function *listing_find_function(const struct listing *listing, const char *name, size_t len);
// The innermost place in the user's own code, or else the innermost of all. NULL without line information.
const struct origin *listing_place(const struct listing *listing, int origin);
bool listing_is_own(const struct listing *listing, int origin);
// The product of the numbers after a directive in a PTX function's head, such as ".maxntid"; or -1.
int ptx_function_setting(const struct listing *ptx, const char *name, const char *directive);
// For a line of PTX, SASS or IR.
struct ptx_instruction line_instruction(const struct line *line);
// Its operation: "ld.global.f32", "LDG.E", "fadd".
const char *line_opcode(const struct line *line, size_t *len);

// For the parsers.
int listing_add_origin(struct listing *listing, int file, int line, int caller);
struct line *listing_add_line(struct listing *listing, const char *text, enum line_kind kind, int origin);
// The function runs from the next line added until listing_end_function().
void listing_begin_function(struct listing *listing, const char *name, size_t len, bool is_kernel);
void listing_end_function(struct listing *listing);

// Adds the text up to a closing quote. LLVM writes odd bytes as \HH.
void add_llvm_unquoted(struct strbuf *out, const char *text);

void parse_preprocessed(struct listing *listing);
void parse_device(struct listing *listing);
void parse_nvvm(struct listing *listing);
void parse_mlir(struct listing *listing);
void parse_mir(struct listing *listing, const char *after);
void parse_ptx(struct listing *listing);
void parse_sass(struct listing *listing);
