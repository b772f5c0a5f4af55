"""The original CRNN."""
