"""The same as ``mmpartgcd saliency``."""

import sys

from mmpartgcd.cli import main

if __name__ == '__main__':
    main(['saliency', *sys.argv[1:]])
