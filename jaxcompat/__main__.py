"""`python -m jaxcompat`."""

import sys

from jaxcompat_cli.main import main

if __name__ == "__main__":
    sys.exit(main())
