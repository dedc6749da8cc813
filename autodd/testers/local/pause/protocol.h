// What the library of pause.c finds in its environment. Its requests and replies are those of forks.h.
#pragma once

#define PAUSE_INPUT "KERF_PAUSE_INPUT"   // the file, as the tool will name it
#define PAUSE_OFFSET "KERF_PAUSE_OFFSET" // how many of its bytes to read first
