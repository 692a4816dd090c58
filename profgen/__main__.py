"""`python -m profgen`."""

import sys

from profgen.cli.main import console

if __name__ == "__main__":
    sys.exit(console())
