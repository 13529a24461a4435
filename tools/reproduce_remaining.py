"""The same as ``mmpartgcd reproduce-remaining``."""

import sys

from mmpartgcd.cli import main

if __name__ == '__main__':
    main(['reproduce-remaining', *sys.argv[1:]])
