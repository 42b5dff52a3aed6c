"""`python -m jaxcompat`."""

import sys

from jaxcompat._cli import main

if __name__ == "__main__":
    sys.exit(main())
