"""How much text is parsed at once, and by how many threads. This bounds a reader's memory."""

import pyarrow as pa

from bayesfleet.limits import MIB

# A thread's share should fit its cache, yet be long enough that the cost per column stays small.
_SHARE_BYTES = 2 * MIB
_SHARE_BYTES_PER_COLUMN = 48_000
_LARGEST_BLOCK = 16 * MIB
_MOST_THREADS = 4


def block_bytes(columns: int) -> int:
    share = max(_SHARE_BYTES, columns * _SHARE_BYTES_PER_COLUMN)
    return min(share * threads_for(_LARGEST_BLOCK), _LARGEST_BLOCK)


def threads_for(size: int) -> int:
    return int(min(pa.cpu_count(), _MOST_THREADS, 1 + size // _SHARE_BYTES))
