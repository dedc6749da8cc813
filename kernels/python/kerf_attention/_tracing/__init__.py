"""Turns FlexAttention's score_mod and mask_mod into the text that the library compiles."""
