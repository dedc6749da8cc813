// What the latent kernel and its host code agree on.
#pragma once

// The columns of q that stay in registers, beside a block's scores.
#define HELD_COLUMNS_OF(tile_k) ((tile_k) == 32 ? 416 : 384)
