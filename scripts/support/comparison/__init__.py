"""The parts of scripts/compare."""


class CompareError(Exception):
    """A failure that one line explains to the user."""
