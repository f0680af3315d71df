"""`fa-eg2 eval` with FA-EG2's default: no language model without `--use-lm` or a flag that needs one."""

import sys

from fa_eg2.cli import main

if __name__ == "__main__":
    sys.exit(main(["eval", "--lm-only-if-asked", *sys.argv[1:]]))
