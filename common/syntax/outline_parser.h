// Shared by the two halves of the outline's parser. Each parse_ function takes the tokens [t, limit), adds
// nodes under the open one, and returns the first token that it left.
#pragma once

#include "common/syntax/outline.h"

struct parser {
    const struct tokens *tokens;
    const struct token *at;
    VEC(struct node) nodes;
    uint32_t open; // the node being filled
    int depth;
};

uint32_t node_open(struct parser *parser, enum node_kind kind, uint32_t first);
// Closes the open node, and returns `end`.
uint32_t node_close(struct parser *parser, uint32_t end);
// Past the next semicolon, or at the limit.
uint32_t past_semicolon(const struct parser *parser, uint32_t t, uint32_t limit);
bool parser_is_too_deep(const struct parser *parser);

uint32_t parse_declaration(struct parser *parser, uint32_t t, uint32_t limit, bool is_local);
void parse_parameters(struct parser *parser, uint32_t open, enum node_kind kind);
// The statements between a pair of braces.
void parse_statements(struct parser *parser, uint32_t open);
// Finds the lambdas and blocks in an expression.
void parse_expression(struct parser *parser, uint32_t t, uint32_t limit);
// The catch clauses, if any.
uint32_t parse_handlers(struct parser *parser, uint32_t t, uint32_t limit);
