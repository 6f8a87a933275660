"""Some trials are small in `make test`, and run at their full size in `make chaos`."""

import os

FULL_SIZE = bool(os.environ.get("FULL_SIZE"))
