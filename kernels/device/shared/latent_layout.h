// What the latent kernel and its host code agree on.
#pragma once

// The columns of q that stay in registers, beside a block's scores.
#define HELD_COLUMNS 416
// The columns of the cache that have one stage less than the others.
#define BRIEF_COLUMNS 128
