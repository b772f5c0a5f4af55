"""Synthetic lines: text, fonts and rendering."""
