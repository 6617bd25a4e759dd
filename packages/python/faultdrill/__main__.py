import os
import sys

from .binary import find_binary

os.execv(find_binary(), ["faultdrill", *sys.argv[1:]])
