// A statement about a case, such as "seq_k is not a multiple of 64 and the mask is causal".
#pragma once

#include "kernels/cli/explain/evidence.h"
#include "kernels/cli/explain/sizes.h"

enum relation {
    IS_ABOVE,
    IS_BELOW,
    IS_EQUAL,
    IS_UNEQUAL,
    IS_MULTIPLE,
    IS_NO_MULTIPLE,
    IS_ONE_PAST,
    IS_NO_POWER
};

struct clause {
    int quantity; // an enum size, or SIZES plus the number of a key
    enum relation relation;
    double number;
};

enum { MAX_CLAUSES = 8 };

// It holds for a case if all the clauses do for one of its sequences.
struct condition {
    struct clause clauses[MAX_CLAUSES];
    int count;
};

// The conditions that earlier failures have come down to.
typedef VEC(struct condition) condition_vec;

double quantity_in(const struct observation *seen, int sequence, int quantity);
void case_set_quantity(struct attn_case *c, int quantity, double value);

bool clause_accepts(struct clause clause, double value);
// Only the case's words and shape are read.
bool condition_holds(const struct condition *condition, const struct observation *seen);
bool any_condition_holds(const condition_vec *conditions, const struct observation *seen);
void condition_describe(const struct condition *condition, struct strbuf *out);
