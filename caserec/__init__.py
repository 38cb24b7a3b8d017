"""From raw impression logs to an evaluated, registered, servable next-click recommender."""

__version__ = "0.1.0"

# Metaflow ships this package to remote steps along with the flow's own folder.
METAFLOW_PACKAGE_POLICY = "include"
