"""The same as `pcloud train`."""

import sys

from pcloud.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
