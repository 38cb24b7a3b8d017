"""From raw impression logs to an evaluated, registered, servable next-click recommender."""

import os

__version__ = "0.1.0"

# Metaflow ships this package to remote steps along with the flow's own folder.
METAFLOW_PACKAGE_POLICY = "include"

# By default torch's threads spin for milliseconds between operations. Where other processes want the
# same cores, as a flow's parallel steps do, that makes training many times slower.
os.environ.setdefault("GOMP_SPINCOUNT", "2000")
