"""The same as ``mmpartgcd train``."""

import sys

from mmpartgcd.cli import main

if __name__ == '__main__':
    main(['train', *sys.argv[1:]])
