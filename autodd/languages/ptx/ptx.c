#include "autodd/languages/ptx/ptx.h"

#include "autodd/languages/cuda/analysis/missing.h"
#include "autodd/languages/cuda/passes.h"
#include "autodd/languages/cuda/reader.h"
#include "autodd/languages/ptx/passes.h"
#include "common/base/alloc.h"

static const struct pass passes[] = {
    {"ptx-debug-info", STAGE_COARSE, .propose = propose_ptx_debug_info},
    {"ptx-functions", STAGE_COARSE, .propose = propose_ptx_functions},
    {"ptx-unused", STAGE_COARSE, .propose = propose_ptx_unused},
    {"ptx-blocks", STAGE_COARSE, .propose = propose_ptx_blocks},
    {"ptx-instructions", STAGE_MEDIUM, .propose = propose_ptx_instructions},
    {"ptx-parameters", STAGE_MEDIUM, .propose = propose_ptx_parameters},
    {"ptx-operands", STAGE_FINE, .propose = propose_ptx_operands},
    {"ptx-registers", STAGE_FINE, .propose = propose_ptx_registers},
    {"ptx-comments", STAGE_FINE, .propose = propose_comments},
};

const struct language ptx_language = {
    .name = "ptx",
    .title = "PTX",
    .extensions = ".ptx ",
    .comment = "//",
    .declaration = "^\\.visible +\\.func +(?:\\([^)]*\\))? *(\\w+)",
    .count_tokens = count_tokens,
    .passes = passes,
    .pass_count = COUNT_OF(passes),
    .open = cuda_reader_open,
    .close = cuda_reader_close,
    .propose = cuda_reader_propose,
    .note_failure = cuda_reader_note_failure,
    .missing_name = missing_name_in,
    .rename = cuda_reader_rename,
    .format = cuda_reader_format,
};
