"""Train, fine-tune and run CRNN recognisers for lines of Chinese text."""

__version__ = "0.1.0"
