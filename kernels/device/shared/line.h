// A line is the sequences of a batch laid end to end, each as long as its weight. Blocks take equal parts of
// it.
#pragma once

#include "kernels/device/shared/arithmetic.h"

// Of `count` things, those before `point` out of `weight`. Rounding does no harm: two neighbours compute
// their common bound alike.
HOST_DEVICE int share_bound(int point, int weight, int count) {
    return point >= weight ? count
                           : int_min((int)quotient((float)point * (float)count, (float)weight), count);
}

// A block leaves at most two sequences unfinished: the one it continues, and the one it opens.
HOST_DEVICE int partial_slot(int block, bool opens) {
    return 2 * block + opens;
}
