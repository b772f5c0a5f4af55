"""Checkpoints: ours, and other projects'. Importing this package does not import torch."""
