"""The same as ``mmpartgcd figure``."""

import sys

from mmpartgcd.cli import main

if __name__ == '__main__':
    main(['figure', *sys.argv[1:]])
