import sys

from lipwise.cli.main import main

sys.exit(main())
