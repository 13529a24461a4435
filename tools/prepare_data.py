"""The same as ``mmpartgcd prepare-data``."""

import sys

from mmpartgcd.cli import main

if __name__ == '__main__':
    main(['prepare-data', *sys.argv[1:]])
