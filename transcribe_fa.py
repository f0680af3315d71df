"""The same as `fa-eg2 transcribe`."""

import sys

from fa_eg2.cli import main

if __name__ == "__main__":
    sys.exit(main(["transcribe", *sys.argv[1:]]))
