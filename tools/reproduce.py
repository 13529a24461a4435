"""The same as ``mmpartgcd reproduce``."""

import sys

from mmpartgcd.cli import main

if __name__ == '__main__':
    main(['reproduce', *sys.argv[1:]])
