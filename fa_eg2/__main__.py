import sys

from fa_eg2.cli import main

sys.exit(main())
