"""The one error that users are meant to read."""


class CaserecError(Exception):
    """Says what is wrong, where, and what to do. Commands and flows print it with no traceback."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise CaserecError(message)
