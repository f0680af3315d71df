"""Check an installation: transcribe the synthetic smoke-test clips, and fail if they come out wrong."""

import sys

from fa_eg2.cli import main

if __name__ == "__main__":
    sys.exit(main(["eval", "--max-wer", "30", *sys.argv[1:]]))
