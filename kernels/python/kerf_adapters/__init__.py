"""Other libraries' attention behind FlashAttention's signatures, for `kerf-attn --adapter NAME`.

An adapter offers only what its library does by itself. Its KERF_CONVENTIONS say how that differs from Kerf, and which
of its errors are refusals.
"""
