"""Paths, text, images, alphabets and settings from disk, and atomic writes."""
