from tests.operations.champions import models

__all__ = ["models"]
