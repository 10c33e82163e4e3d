"""The same as `pcloud eval`."""

import sys

from pcloud.cli import main

if __name__ == "__main__":
    sys.exit(main(["eval", *sys.argv[1:]]))
