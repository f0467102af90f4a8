import sys

from pyspeech.cli import main

sys.exit(main())
