// What an input is, by its content.
#pragma once

#include "irdump/dump/dump.h"

enum input_kind {
    INPUT_UNKNOWN,
    INPUT_SOURCE, // text, or a file that is named as a cubin
    INPUT_DUMP,
    INPUT_BINARY, // ELF, an archive, a wheel, a fat binary, or PTX under another name
    INPUT_CACHE,  // any other folder; reading it tells whether it holds kernels
    INPUT_BUNDLE,
    INPUT_PROFILE,
    INPUT_BUILD, // a folder with compile_commands.json
    INPUT_BASELINE,
};

bool folder_holds(const char *dir, const char *name);

// With `compiles`, the user gave flags or a command, so any text is taken for source.
enum input_kind input_recognize(const char *path, bool compiles);
// What is wrong with a file that irdump does not open.
const char *input_trouble(const char *path);
// Says what is wrong with an input, and in a second line what irdump opens. Returns false.
bool input_refuse(const char *path, const char *trouble, struct error *error);
