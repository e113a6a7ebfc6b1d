import sys

from priorzoo.cli import main

sys.exit(main())
