#include "assert_close/compare/patterns.h"

#include <inttypes.h>
#include <math.h>

#include "common/base/alloc.h"

enum { FEW_INDICES = 4, SMALLEST_TILE = 16, LARGEST_TILE = 256 };

static const double unlikely = 1e-3, most = 0.9;

struct evidence {
    const struct axis_profile *profile;
    int64_t extent;
    uint64_t mismatches;
    int bins_hit;
};

// Whether that many random mismatches would hardly keep to `share` of the axis, when `choices` such shares
// were on offer.
static bool is_telling(const struct evidence *evidence, double share, double choices) {
    return share < 1 && choices * pow(share, (double)evidence->mismatches) < unlikely;
}

static char *single_index(const struct evidence *evidence) {
    const struct axis_profile *profile = evidence->profile;
    if (profile->first != profile->last || evidence->mismatches < 2)
        return NULL;
    return xformat("only index %" PRId64 "%s", profile->first,
                   profile->first == evidence->extent - 1 ? ", the last" : "");
}

static char *few_indices(const struct evidence *evidence) {
    const struct axis_profile *profile = evidence->profile;
    double extent = (double)evidence->extent;
    if (profile->shift || evidence->bins_hit > FEW_INDICES ||
        profile->last - profile->first < evidence->bins_hit ||
        !is_telling(evidence, evidence->bins_hit / extent, pow(extent, evidence->bins_hit)))
        return NULL;
    struct strbuf text = {0};
    for (int index = 0; index < AXIS_BINS; index++)
        if (profile->bins[index])
            strbuf_addf(&text, "%s%d", text.len ? ", " : "only indices ", index);
    return strbuf_detach(&text);
}

static char *last_tile(const struct evidence *evidence) {
    const struct axis_profile *profile = evidence->profile;
    int64_t length = evidence->extent - profile->first, tile = LARGEST_TILE;
    if (!profile->first || profile->last != evidence->extent - 1 ||
        !is_telling(evidence, (double)length / (double)evidence->extent, 1))
        return NULL;
    // A whole tile is as large as the range. Of a partial one, only the alignment is known.
    if (length >= SMALLEST_TILE && length <= tile && !(length & (length - 1)) && profile->first % length == 0)
        tile = length;
    while (profile->first % tile)
        tile /= 2;
    if (tile < SMALLEST_TILE || tile < length)
        return NULL;
    if (tile == length)
        return xformat("only the last tile of %" PRId64 " (indices %" PRId64 " to %" PRId64 ")", tile,
                       profile->first, profile->last);
    return xformat("only the last tile, a partial one (indices %" PRId64 " to %" PRId64
                   ", past a multiple of %" PRId64 ")",
                   profile->first, profile->last, tile);
}

static char *index_range(const struct evidence *evidence) {
    const struct axis_profile *profile = evidence->profile;
    double extent = (double)evidence->extent;
    double share = (double)(profile->last - profile->first + 1) / extent;
    // The ends of a range always fit its own two outermost mismatches.
    if (profile->first == profile->last ||
        !is_telling(evidence, share, fmin(extent * extent, 1 / (share * share)) * 100) ||
        (profile->step > 1 && profile->first < profile->step &&
         profile->last + profile->step >= evidence->extent))
        return NULL;
    return xformat("only indices %" PRId64 " to %" PRId64, profile->first, profile->last);
}

static const char *ordinal_suffix(int64_t number) {
    static const char *const suffixes[10] = {"th", "st", "nd", "rd", "th", "th", "th", "th", "th", "th"};
    return number / 10 % 10 == 1 ? "th" : suffixes[number % 10];
}

static char *constant_stride(const struct evidence *evidence) {
    const struct axis_profile *profile = evidence->profile;
    int64_t step = profile->step;
    if (step < 2 || profile->last - profile->first < 2 * step || evidence->bins_hit < 3)
        return NULL;
    // Mismatches that share an index are one witness, and so are a few rows that happen to be even.
    int64_t places = (profile->last - profile->first) / step + 1;
    bool convincing =
        evidence->bins_hit == places || pow(1 / (double)step, evidence->bins_hit - 1) < unlikely;
    if (!convincing || !is_telling(evidence, 1 / (double)step, (double)step))
        return NULL;
    return xformat("only every %" PRId64 "%s index (index %% %" PRId64 " == %" PRId64 ")", step,
                   ordinal_suffix(step), step, profile->first % step);
}

// The same stretch of every tile: its edge, say, or the lanes of half a warp.
static char *part_of_each_tile(const struct evidence *evidence) {
    const struct axis_profile *profile = evidence->profile;
    for (int period = AXIS_PERIOD; period >= 4; period /= 2) {
        int low = period, high = -1;
        for (int residue = 0; residue < AXIS_PERIOD; residue++) {
            if (profile->residues[residue]) {
                low = residue % period < low ? residue % period : low;
                high = residue % period > high ? residue % period : high;
            }
        }
        int width = high - low + 1;
        bool repeats = profile->last - profile->first >= period && evidence->bins_hit > FEW_INDICES;
        if (repeats && width > 1 && 2 * width <= period &&
            is_telling(evidence, (double)width / period, period * period))
            return xformat("only %d to %d of every %d indices", low, high, period);
    }
    return NULL;
}

static char *dominant_bin(const struct evidence *evidence) {
    const struct axis_profile *profile = evidence->profile;
    for (int64_t bin = 0; evidence->mismatches >= 32 && bin < AXIS_BINS; bin++) {
        double share = (double)profile->bins[bin] / (double)evidence->mismatches;
        if (share < most)
            continue;
        int64_t first = bin << profile->shift, end = (bin + 1) << profile->shift;
        if (!profile->shift)
            return xformat("%.0f%% at index %" PRId64, floor(100 * share), first);
        return xformat("%.0f%% at indices %" PRId64 " to %" PRId64, floor(100 * share), first,
                       (end < evidence->extent ? end : evidence->extent) - 1);
    }
    return NULL;
}

// Each finder says something about the ends of the mismatches or about their spacing, or both. The first to
// speak on a subject has it.
enum subject { ENDS = 1, SPACING = 2 };

static const struct finder {
    const char *kind;
    unsigned subjects;
    char *(*find)(const struct evidence *evidence);
} finders[] = {
    {"index", ENDS | SPACING, single_index},  {"stride", SPACING, constant_stride},
    {"indices", ENDS | SPACING, few_indices}, {"periodic", ENDS | SPACING, part_of_each_tile},
    {"last_tile", ENDS, last_tile},           {"range", ENDS, index_range},
    {"mostly", ENDS | SPACING, dominant_bin},
};

pattern_vec patterns_find(const struct locator *locator, uint64_t mismatches) {
    pattern_vec patterns = {0};
    for (int axis = 0; axis < locator->walk.shape.ndim; axis++) {
        struct evidence evidence = {&locator->axes[axis], locator->walk.shape.extents[axis], mismatches, 0};
        for (int bin = 0; bin < AXIS_BINS; bin++)
            evidence.bins_hit += evidence.profile->bins[bin] != 0;
        unsigned settled = 0;
        for (size_t i = 0; evidence.extent > 1 && i < COUNT_OF(finders); i++) {
            char *text = settled & finders[i].subjects ? NULL : finders[i].find(&evidence);
            if (text) {
                vec_push(&patterns, (struct pattern){axis, finders[i].kind, text});
                settled |= finders[i].subjects;
            }
        }
    }
    return patterns;
}

void patterns_release(pattern_vec *patterns) {
    for (size_t i = 0; i < patterns->len; i++)
        free(patterns->items[i].text);
    vec_release(patterns);
}
