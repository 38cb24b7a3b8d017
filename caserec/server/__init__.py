"""The HTTP server behind `caserec serve`."""
