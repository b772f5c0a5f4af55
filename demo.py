"""The same as `crnn demo`; see --help."""

import sys

from crnn.cli import main

if __name__ == "__main__":
    sys.exit(main(["demo", *sys.argv[1:]]))
