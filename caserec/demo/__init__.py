"""Seeded synthetic worlds whose true preferences are known."""

from caserec.demo.world import World

__all__ = ["World"]
