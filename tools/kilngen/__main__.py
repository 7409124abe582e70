import sys

from kilngen.cli import main

sys.exit(main())
