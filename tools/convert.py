"""The same as ``mmpartgcd convert``."""

import sys

from mmpartgcd.cli import main

if __name__ == '__main__':
    main(['convert', *sys.argv[1:]])
