"""Whole pages: finding their lines, cutting them out, and putting them in reading order."""
