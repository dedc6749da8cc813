// CMake's build trees. They name the sources and themselves by absolute paths, so a plain copy of one would
// go on building the originals.
#pragma once

#include "common/base/strlist.h"
#include "common/base/vec.h"

struct tree_folder {
    char *spelled, *real; // as the tree's files have it, and without links
};

struct build_tree {
    struct tree_folder build, source;
};

typedef VEC(struct build_tree) build_trees;

bool is_build_tree(const char *dir);
// Adds the trees that a command may build: the one that it runs in, and those that it or its scripts mention.
void build_trees_find(build_trees *trees, const struct strlist *command);
void build_trees_release(build_trees *trees);
// The tree that a real path is or lies in, or NULL.
const struct build_tree *build_tree_around(const build_trees *trees, const char *path);

// Rewrites the text of one of the tree's files for a copy whose folders are `build` and `source`.
void build_tree_relocate(const struct build_tree *tree, const char *build, const char *source,
                         struct strbuf *text);
