// The declarations and statements of CUDA C++, found from the shape of the tokens alone. Any text is
// accepted, and what is not understood becomes NODE_OTHER. Expressions stay ranges of tokens.
#pragma once

#include "common/syntax/tokens.h"

enum node_kind {
    NODE_FILE,
    NODE_OTHER, // static_assert, an explicit instantiation, a macro's use
    NODE_DIRECTIVE,
    NODE_NAMESPACE, // also extern "C" { }
    NODE_CLASS,
    NODE_ENUM,
    NODE_FUNCTION,
    NODE_VARIABLE, // also a concept
    NODE_ALIAS,    // typedef, using =, namespace =
    NODE_USING,
    NODE_GROUP, // several declarators, each a child, that share their specifiers
    NODE_LABEL, // also an access specifier or a case
    NODE_ENUMERATOR,
    NODE_BASE,
    NODE_INITIALIZER, // of a member, in a constructor
    NODE_PARAMETER,
    NODE_TEMPLATE_PARAMETER,
    NODE_LAMBDA,
    NODE_BLOCK,
    NODE_CONTROL, // if, for, while, do, switch, try
    NODE_RETURN,
    NODE_EXPRESSION, // any other statement
};

enum node_flag {
    NODE_IN_LIST = 1,   // commas part it from its siblings
    NODE_EMBEDDED = 2,  // inside another declaration or a statement's parentheses, so it cannot just go
    NODE_IS_BRANCH = 4, // the statement that an if or a loop governs
    NODE_SPECIALIZES = 8,
    NODE_IS_FRIEND = 16,
    NODE_IS_KERNEL = 32,
    NODE_IS_OPERATOR = 64,  // `name` is then the token after "operator"
    NODE_IS_STRUCTOR = 128, // a constructor, destructor, conversion or deduction guide: it has no type
    NODE_IS_TYPE = 256,     // a template parameter that stands for a type
    NODE_IS_PACK = 512,
};

// Fields that name a token are 0 when there is none.
struct node {
    uint8_t kind;
    uint16_t flags;
    uint32_t parent, after;  // nodes come in preorder, and `after` is the first past this one's subtree
    uint32_t first, end;     // its tokens
    uint32_t header;         // the < of its innermost template header
    uint32_t head;           // the first token past the template headers
    uint32_t type, type_end; // the declared type, without specifiers or the declarator's * and &
    uint32_t name;
    uint32_t parameters; // the ( of a function or a control statement
    uint32_t value;      // the =, ( or { that starts an initializer, or the : before bases
    uint32_t body;       // a {
};

// Node 0 is the file.
struct outline {
    struct node *at;
    uint32_t count;
};

void outline_read(struct outline *outline, const struct tokens *tokens);
void outline_release(struct outline *outline);

#define FOR_CHILDREN(child, nodes, parent)                                                                   \
    for (uint32_t child = (parent) + 1; (child) < (nodes)[parent].after; (child) = (nodes)[child].after)

// The token past an attribute, or `t` if none starts there.
uint32_t skip_attribute(const struct tokens *tokens, uint32_t t);
// The token past a name such as ::a<b>::template c<d>, or `t` if none starts there.
uint32_t skip_qualified_name(const struct tokens *tokens, uint32_t t);
// The token past a requires clause.
uint32_t skip_requires(const struct tokens *tokens, uint32_t t);
// Where the qualified name starts of which `t` is a part, with any "typename".
uint32_t qualified_name_start(const struct tokens *tokens, uint32_t t);
// Whether an operand ends with `t`, so that an operator after it is binary or postfix.
bool ends_operand(const struct tokens *tokens, uint32_t t);
