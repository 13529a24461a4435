"""The same as ``mmpartgcd test``."""

import sys

from mmpartgcd.cli import main

if __name__ == '__main__':
    main(['test', *sys.argv[1:]])
