"""The same as ``mmpartgcd collect-results``."""

import sys

from mmpartgcd.cli import main

if __name__ == '__main__':
    main(['collect-results', *sys.argv[1:]])
