// Compiled as C++ with this folder first on the include path, where its basics.cuh hides the device's.
#include "kernels/device/score/functions.cuh"

extern "C" {
#include "evaluate.h"
}

#include "text.inc"

static Pair pair_of(const int *members) {
    return {members[0], members[1], members[2], members[3], members[4], members[5]};
}

evaluation evaluate_score(const extra *extras, const int *pair, float score, int seeded) {
    Tape tape = {seeded};
    Dual logit = user_score(seeded < 0 ? Dual(score, 1) : Dual(score), pair_of(pair), extras, tape);
    return {logit.value, logit.slope, tape.reads, tape.gradient};
}

bool evaluate_mask(const extra *extras, const int *pair) {
    Tape tape;
    return user_mask(pair_of(pair), extras, tape);
}
