#include "irdump/text/edit_script.h"

#include <stdlib.h>

#include "common/base/alloc.h"

// After this many edits in one search, the furthest point reached serves as the split.
enum { COST_LIMIT = 1024, UNREACHED = -1 };

struct box {
    const int *a, *b;
    bool *a_changed, *b_changed;
    long a_len, b_len;
};

struct point {
    long x, y;
};

// For each diagonal x - y, how far along `a` a search has come, counted from its own corner of the box.
struct front {
    long storage[2 * COST_LIMIT + 3];
    bool backward;
};

static long *reach(struct front *front, long diagonal) {
    return &front->storage[diagonal + COST_LIMIT + 1];
}

static long advance(const struct box *box, struct front *front, long cost, long diagonal) {
    long x = cost == 0 ? 0 : UNREACHED;
    long from_above = diagonal < cost ? *reach(front, diagonal + 1) : UNREACHED;
    long from_left = diagonal > -cost ? *reach(front, diagonal - 1) : UNREACHED;
    if (from_above != UNREACHED && from_above - diagonal <= box->b_len)
        x = from_above;
    if (from_left != UNREACHED && from_left < box->a_len && from_left >= x)
        x = from_left + 1;
    for (long y = x - diagonal; x != UNREACHED && x < box->a_len && y < box->b_len; x++, y++)
        if (front->backward ? box->a[box->a_len - 1 - x] != box->b[box->b_len - 1 - y]
                            : box->a[x] != box->b[y])
            break;
    return *reach(front, diagonal) = x;
}

static bool meets(const struct box *box, long x, long diagonal, struct front *other, long other_cost) {
    long opposite = box->a_len - box->b_len - diagonal;
    if (x == UNREACHED || labs(opposite) > other_cost || (opposite + other_cost) % 2 != 0)
        return false;
    return *reach(other, opposite) != UNREACHED && x + *reach(other, opposite) >= box->a_len;
}

// A point in the middle of a short path through a box whose first items differ, and whose last do too.
static struct point find_split(const struct box *box, struct front *forward, struct front *backward) {
    struct point furthest = {0, 0};
    for (long cost = 0; cost <= COST_LIMIT; cost++) {
        for (long diagonal = -cost; diagonal <= cost; diagonal += 2) {
            long x = advance(box, forward, cost, diagonal);
            if (meets(box, x, diagonal, backward, cost - 1))
                return (struct point){x, x - diagonal};
            if (x != UNREACHED && 2 * x - diagonal > furthest.x + furthest.y)
                furthest = (struct point){x, x - diagonal};
        }
        for (long diagonal = -cost; diagonal <= cost; diagonal += 2) {
            long x = advance(box, backward, cost, diagonal);
            if (meets(box, x, diagonal, forward, cost))
                return (struct point){box->a_len - x, box->b_len - (x - diagonal)};
        }
    }
    return furthest;
}

static void skip_start(struct box *box, struct point by) {
    *box = (struct box){box->a + by.x,         box->b + by.y,     box->a_changed + by.x,
                        box->b_changed + by.y, box->a_len - by.x, box->b_len - by.y};
}

static void compare(struct box box, struct front *fronts) {
    for (;;) {
        while (box.a_len && box.b_len && box.a[0] == box.b[0])
            skip_start(&box, (struct point){1, 1});
        while (box.a_len && box.b_len && box.a[box.a_len - 1] == box.b[box.b_len - 1])
            box.a_len--, box.b_len--;
        if (!box.a_len || !box.b_len)
            break;
        struct point split = find_split(&box, &fronts[0], &fronts[1]);
        compare((struct box){box.a, box.b, box.a_changed, box.b_changed, split.x, split.y}, fronts);
        skip_start(&box, split);
    }
    for (long i = 0; i < box.a_len; i++)
        box.a_changed[i] = true;
    for (long i = 0; i < box.b_len; i++)
        box.b_changed[i] = true;
}

void edit_script_find(const int *a, size_t a_len, const int *b, size_t b_len, bool *a_changed,
                      bool *b_changed) {
    struct front *fronts = xcalloc(2, sizeof *fronts);
    fronts[1].backward = true;
    compare((struct box){a, b, a_changed, b_changed, (long)a_len, (long)b_len}, fronts);
    free(fronts);
}
