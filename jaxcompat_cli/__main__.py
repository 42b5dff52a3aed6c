"""`python -m jaxcompat_cli`, which works even where `import jaxcompat` fails."""

import sys

from jaxcompat_cli.main import main

if __name__ == "__main__":
    sys.exit(main())
