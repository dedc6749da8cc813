"""What `kerf-attn --python` runs in the user's interpreter. The program holds a copy, so it is never installed."""
