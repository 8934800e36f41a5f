import sys

from .jobs import main

sys.exit(main(sys.argv[1:]))
