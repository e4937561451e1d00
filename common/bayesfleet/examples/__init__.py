"""Networks that ship with the package."""

from pathlib import Path

from bayesfleet.errors import InputError
from bayesfleet.model.matching import listing

NAMES = ("demo", "student")


def path(name: str) -> Path:
    """The BIF file of `demo`, a parcel service, or of `student`, the textbook network.

    >>> path("student").name
    'student.bif'
    """
    if name not in NAMES:
        raise InputError(f"there is no example {name!r}; there are {listing(NAMES)}")
    return Path(__file__).with_name(f"{name}.bif")
