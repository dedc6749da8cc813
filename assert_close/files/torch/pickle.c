#include "assert_close/files/torch/pickle.h"

#include <stdio.h>

#include "common/base/str.h"

// The names are those of Python's pickletools.
// clang-format off
enum opcode {
    MARK = '(', STOP = '.', POP = '0', POP_MARK = '1', DUP = '2', INT = 'I', BININT = 'J', BININT1 = 'K', LONG = 'L',
    BININT2 = 'M', NONE = 'N', BINPERSID = 'Q', REDUCE = 'R', BINSTRING = 'T', SHORT_BINSTRING = 'U', BINUNICODE = 'X',
    APPEND = 'a', BUILD = 'b', GLOBAL = 'c', EMPTY_DICT = '}', APPENDS = 'e', BINGET = 'h', LONG_BINGET = 'j',
    EMPTY_LIST = ']', BINPUT = 'q', LONG_BINPUT = 'r', SETITEM = 's', TUPLE = 't', EMPTY_TUPLE = ')', SETITEMS = 'u',
    BINFLOAT = 'G', BINBYTES = 'B', SHORT_BINBYTES = 'C',
    PROTO = 0x80, NEWOBJ, TUPLE1 = 0x85, TUPLE2, TUPLE3, NEWTRUE, NEWFALSE, LONG1, LONG4, SHORT_BINUNICODE, BINUNICODE8,
    BINBYTES8, EMPTY_SET, ADDITEMS, FROZENSET, NEWOBJ_EX, STACK_GLOBAL, MEMOIZE, FRAME, BYTEARRAY8,
};

// The bytes of the little-endian number that follows an opcode.
static const uint8_t number_bytes[256] = {
    [BININT1] = 1, [BINGET] = 1, [BINPUT] = 1, [SHORT_BINSTRING] = 1, [SHORT_BINBYTES] = 1, [SHORT_BINUNICODE] = 1,
    [PROTO] = 1, [LONG1] = 1, [BININT2] = 2,
    [BININT] = 4, [LONG_BINGET] = 4, [LONG_BINPUT] = 4, [BINSTRING] = 4, [BINBYTES] = 4, [BINUNICODE] = 4, [LONG4] = 4,
    [BINFLOAT] = 8, [BINBYTES8] = 8, [BINUNICODE8] = 8, [BYTEARRAY8] = 8, [FRAME] = 8,
};
// clang-format on

enum { MAX_NAME = 256 };

// After a failure every step does nothing harmful, so only the main loop looks.
struct machine {
    struct pickles *pickles;
    struct mapped_file *rest;
    pickle_value_vec stack, memo;
    VEC(size_t) marks;
    const char *failure;
};

static void fail(struct machine *machine, const char *cause) {
    machine->failure = machine->failure ? machine->failure : cause;
}

// NULL if there are not as many.
static const char *take(struct machine *machine, uint64_t count) {
    struct mapped_file *rest = machine->rest;
    if (count > rest->size) {
        fail(machine, "is cut off");
        return NULL;
    }
    rest->data += count;
    rest->size -= count;
    return rest->data - count;
}

static uint64_t take_number(struct machine *machine, size_t count) {
    const char *bytes = take(machine, count);
    uint64_t number = 0;
    while (bytes && count)
        number = number << 8 | (uint8_t)bytes[--count];
    return number;
}

static char *take_text(struct machine *machine, uint64_t len) {
    const char *bytes = take(machine, len);
    return arena_copy(&machine->pickles->arena, bytes ? bytes : "", bytes ? len : 0);
}

static char *take_line(struct machine *machine) {
    const char *end = memchr(machine->rest->data, '\n', machine->rest->size);
    char *line = take_text(machine, end ? (uint64_t)(end - machine->rest->data) : machine->rest->size);
    take(machine, 1);
    return line;
}

static struct pickle_value *create(struct machine *machine, enum pickle_kind kind) {
    struct pickle_value *value = arena_alloc(&machine->pickles->arena, sizeof *value);
    value->kind = kind;
    vec_push(&machine->pickles->values, value);
    return value;
}

static struct pickle_value *push(struct machine *machine, enum pickle_kind kind) {
    vec_push(&machine->stack, create(machine, kind));
    return vec_last(&machine->stack);
}

// Where the last `count` values start.
static size_t below(struct machine *machine, size_t count) {
    if (count + (machine->marks.len ? vec_last(&machine->marks) : 0) > machine->stack.len)
        fail(machine, "is damaged: it takes a value that is not there");
    while (machine->stack.len < count)
        push(machine, PICKLE_NONE);
    return machine->stack.len - count;
}

static struct pickle_value *top(struct machine *machine) {
    size_t last = below(machine, 1);
    return machine->stack.items[last];
}

static struct pickle_value *pop(struct machine *machine) {
    struct pickle_value *value = top(machine);
    machine->stack.len--;
    return value;
}

static size_t pop_mark(struct machine *machine) {
    if (machine->marks.len)
        return vec_pop(&machine->marks);
    fail(machine, "is damaged: it closes a group that was never opened");
    return machine->stack.len;
}

static void move_items(struct machine *machine, size_t from, struct pickle_value *to) {
    for (size_t i = from; i < machine->stack.len; i++)
        vec_push(&to->items, machine->stack.items[i]);
    machine->stack.len = from;
}

static void collect(struct machine *machine, size_t from, enum pickle_kind kind) {
    struct pickle_value *group = create(machine, kind);
    move_items(machine, from, group);
    vec_push(&machine->stack, group);
}

// Into the value beneath them.
static void add_items(struct machine *machine, size_t from, enum pickle_kind kind) {
    struct pickle_value *target = from ? machine->stack.items[from - 1] : NULL;
    if (!target || (target->kind != kind && target->kind != PICKLE_CALL) ||
        (machine->marks.len && vec_last(&machine->marks) >= from))
        fail(machine, "is damaged: it adds items to what holds none");
    else
        move_items(machine, from, target);
}

static void push_global(struct machine *machine, const char *module, const char *name) {
    char full[2 * MAX_NAME + 2];
    int len = snprintf(full, sizeof full, "%.*s.%.*s", MAX_NAME, module, MAX_NAME, name);
    push(machine, PICKLE_GLOBAL)->text = arena_copy(&machine->pickles->arena, full, (size_t)len);
}

static void read_global(struct machine *machine) {
    const char *module = take_line(machine);
    push_global(machine, module, take_line(machine));
}

static void join_global(struct machine *machine) {
    const struct pickle_value *name = pop(machine), *module = pop(machine);
    if (name->kind == PICKLE_STRING && module->kind == PICKLE_STRING)
        push_global(machine, module->text, name->text);
    else
        fail(machine, "is damaged: the name of a class is no string");
}

static void note_call(struct machine *machine) {
    struct pickle_value *arguments = pop(machine), *function = pop(machine),
                        *call = push(machine, PICKLE_CALL);
    call->text = function->kind == PICKLE_GLOBAL ? function->text : "function that the pickle computes";
    call->arguments = arguments;
}

static void note_persistent(struct machine *machine) {
    struct pickle_value *id = pop(machine);
    push(machine, PICKLE_PERSISTENT)->arguments = id;
}

static void note_state(struct machine *machine) {
    struct pickle_value *state = pop(machine);
    top(machine)->state = state;
}

// In two's complement. One too wide becomes a float.
static void read_long(struct machine *machine, uint64_t count) {
    const char *bytes = take(machine, count);
    long double value = 0;
    for (uint64_t i = count; bytes && i; i--)
        value = 256 * value + (i == count ? (int8_t)bytes[i - 1] : (uint8_t)bytes[i - 1]);
    if (count <= sizeof(int64_t))
        push(machine, PICKLE_INT)->integer = (int64_t)value;
    else
        push(machine, PICKLE_FLOAT)->real = (double)value;
}

static void read_decimal(struct machine *machine) {
    const char *line = take_line(machine);
    bool is_bool = str_equal(line, "00") || str_equal(line, "01");
    push(machine, is_bool ? PICKLE_BOOL : PICKLE_INT)->integer = strtoll(line, NULL, 10);
}

static void remember(struct machine *machine, uint64_t slot) {
    if (slot >= MAX_PICKLE_VALUES) {
        fail(machine, "is damaged: it numbers a value past all others");
        return;
    }
    while (machine->memo.len <= slot)
        vec_push(&machine->memo, NULL);
    machine->memo.items[slot] = top(machine);
}

static void recall(struct machine *machine, uint64_t slot) {
    if (slot < machine->memo.len && machine->memo.items[slot])
        vec_push(&machine->stack, machine->memo.items[slot]);
    else
        fail(machine, "is damaged: it refers to a value that it never had");
}

static bool push_atom(struct machine *machine, enum opcode opcode, uint64_t number) {
    switch (opcode) {
    case NONE:
        push(machine, PICKLE_NONE);
        return true;
    case NEWTRUE:
    case NEWFALSE:
        push(machine, PICKLE_BOOL)->integer = opcode == NEWTRUE;
        return true;
    case BININT:
    case BININT1:
    case BININT2:
        push(machine, PICKLE_INT)->integer = (int32_t)number;
        return true;
    case INT:
    case LONG:
        read_decimal(machine);
        return true;
    case LONG1:
    case LONG4:
        read_long(machine, number);
        return true;
    case BINFLOAT: // alone in being big-endian
        push(machine, PICKLE_FLOAT)->integer = (int64_t)__builtin_bswap64(number);
        return true;
    case BINSTRING:
    case SHORT_BINSTRING:
    case BINUNICODE:
    case SHORT_BINUNICODE:
    case BINUNICODE8:
    case BINBYTES:
    case SHORT_BINBYTES:
    case BINBYTES8:
    case BYTEARRAY8:
        push(machine, PICKLE_STRING)->text = take_text(machine, number);
        return true;
    default:
        return false;
    }
}

static bool group(struct machine *machine, enum opcode opcode) {
    if (opcode == EMPTY_LIST || opcode == EMPTY_TUPLE)
        push(machine, PICKLE_LIST);
    else if (opcode == EMPTY_DICT || opcode == EMPTY_SET)
        push(machine, opcode == EMPTY_DICT ? PICKLE_DICT : PICKLE_SET);
    else if (opcode >= TUPLE1 && opcode <= TUPLE3)
        collect(machine, below(machine, opcode - TUPLE1 + 1), PICKLE_LIST);
    else if (opcode == TUPLE || opcode == FROZENSET)
        collect(machine, pop_mark(machine), opcode == TUPLE ? PICKLE_LIST : PICKLE_SET);
    else if (opcode == APPEND || opcode == APPENDS)
        add_items(machine, opcode == APPEND ? below(machine, 1) : pop_mark(machine), PICKLE_LIST);
    else if (opcode == SETITEM || opcode == SETITEMS)
        add_items(machine, opcode == SETITEM ? below(machine, 2) : pop_mark(machine), PICKLE_DICT);
    else if (opcode == ADDITEMS)
        add_items(machine, pop_mark(machine), PICKLE_SET);
    else
        return false;
    return true;
}

static bool note_object(struct machine *machine, enum opcode opcode) {
    if (opcode == NEWOBJ_EX)
        pop(machine); // the keywords
    if (opcode == REDUCE || opcode == NEWOBJ || opcode == NEWOBJ_EX)
        note_call(machine);
    else if (opcode == GLOBAL)
        read_global(machine);
    else if (opcode == STACK_GLOBAL)
        join_global(machine);
    else if (opcode == BUILD)
        note_state(machine);
    else if (opcode == BINPERSID)
        note_persistent(machine);
    else
        return false;
    return true;
}

static bool keep_house(struct machine *machine, enum opcode opcode, uint64_t number) {
    if (opcode == MARK)
        vec_push(&machine->marks, machine->stack.len);
    else if (opcode == POP)
        pop(machine);
    else if (opcode == POP_MARK)
        machine->stack.len = pop_mark(machine);
    else if (opcode == DUP)
        vec_push(&machine->stack, top(machine));
    else if (opcode == BINPUT || opcode == LONG_BINPUT || opcode == MEMOIZE)
        remember(machine, opcode == MEMOIZE ? machine->memo.len : number);
    else if (opcode == BINGET || opcode == LONG_BINGET)
        recall(machine, number);
    else
        return opcode == PROTO || opcode == FRAME;
    return true;
}

const struct pickle_value *pickle_read(struct pickles *pickles, struct mapped_file *rest,
                                       struct error *error) {
    struct machine machine = {.pickles = pickles, .rest = rest};
    for (enum opcode opcode; !machine.failure && (opcode = (enum opcode)take_number(&machine, 1)) != STOP;) {
        uint64_t number = take_number(&machine, number_bytes[opcode]);
        if (!keep_house(&machine, opcode, number) && !push_atom(&machine, opcode, number) &&
            !group(&machine, opcode) && !note_object(&machine, opcode))
            fail(&machine, "is damaged, or has an instruction that torch.save never writes");
        if (pickles->values.len + machine.stack.len + machine.marks.len > MAX_PICKLE_VALUES)
            fail(&machine, "has more than the limit of 4 million values: save long lists as tensors");
    }
    const struct pickle_value *root = top(&machine);
    vec_release(&machine.stack);
    vec_release(&machine.memo);
    vec_release(&machine.marks);
    if (machine.failure)
        error_set(error, "its pickle %s", machine.failure);
    return machine.failure ? NULL : root;
}

void pickles_release(struct pickles *pickles) {
    for (size_t i = 0; i < pickles->values.len; i++)
        vec_release(&pickles->values.items[i]->items);
    vec_release(&pickles->values);
    arena_release(&pickles->arena);
}

const struct pickle_value *pickle_item(const struct pickle_value *list, size_t index) {
    static const struct pickle_value none = {.kind = PICKLE_NONE};
    return index < list->items.len ? list->items.items[index] : &none;
}
