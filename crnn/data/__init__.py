"""Labelled lines: reading them in every format, checking them, packing them and batching them."""
