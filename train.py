"""The same as `crnn train`; see --help."""

import sys

from crnn.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
