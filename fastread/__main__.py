"""`python -m fastread`."""

import sys

from fastread._cli.main import main

if __name__ == "__main__":
    sys.exit(main())
