"""From raw impression logs to an evaluated, registered, servable next-click recommender."""

import os

__version__ = "0.1.0"

# Metaflow ships this package to remote steps along with the flow's own folder.
METAFLOW_PACKAGE_POLICY = "include"

# By default torch's threads spin for milliseconds between operations. Where other processes want the
# same cores, as a flow's parallel steps do, that makes training many times slower.
os.environ.setdefault("GOMP_SPINCOUNT", "2000")
# torch keeps a compiled CPU kernel for each of the last 1,024 matrix shapes, which takes over a gigabyte.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "192")
os.environ.setdefault("LRU_CACHE_CAPACITY", "192")
