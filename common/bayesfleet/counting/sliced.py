"""Count 512 rows an instruction: a bitmap per state, AND down the parents, then popcount."""

import numpy as np

from bayesfleet.arrays import Codes, Floats, Ints
from bayesfleet.compiled import kernel
from bayesfleet.counting.bitmaps import LANE_WORDS, intersect, matches, overlap

# Longer bitmaps spread each cell's fixed cost, for as long as all of them stay in the cache.
_FEWEST_LANES, _MOST_LANES = 16, 64
_CACHED_LANES = 8192
_LANE_ROWS = 64 * LANE_WORDS


@kernel
def count_by_bitmaps(
    codes: Codes,
    stride: int,
    rows: int,
    families: Ints,
    cardinalities: Ints,
    members: Ints,
    starts: Ints,
    offsets: Ints,
    counts: Floats,
) -> None:
    """Add to `counts`. A missing value is in no state's bitmap, so it needs no case of its own.

    `bits` holds a bitmap of all ones, one scratch bitmap per parent, then those of the states.
    """
    all_states = 0
    for states in cardinalities:
        all_states += states
    lanes = max(_FEWEST_LANES, min(_MOST_LANES, _CACHED_LANES // all_states))
    span = LANE_WORDS * min(lanes, (rows + _LANE_ROWS - 1) // _LANE_ROWS)
    depth = 0
    for family in families:
        depth = max(depth, starts[family + 1] - starts[family])
    bitmap_of = np.empty(len(cardinalities), np.int64)
    for variable in range(len(cardinalities)):
        bitmap_of[variable] = 0
    end = depth * span
    for family in families:
        for position in range(starts[family], starts[family + 1]):
            if bitmap_of[members[position]] == 0:
                bitmap_of[members[position]] = end
                end += cardinalities[members[position]] * span
    memory = np.empty(end + LANE_WORDS, np.int64)
    bits = memory[-(np.int64(memory.ctypes.data) // 8) % LANE_WORDS :]  # on a cache line
    for word in range(span):
        bits[word] = -1
    # Per level of the walk: the next state to try, the rows that got here, and their table row.
    next_state = np.empty(depth, np.int64)
    reached = np.empty(depth, np.int64)
    configuration = np.empty(depth, np.int64)

    for first in range(0, rows, 64 * span):
        length = min(64 * span, rows - first)
        lanes = (length + _LANE_ROWS - 1) // _LANE_ROWS
        whole = length // 64
        for variable in range(len(cardinalities)):
            if bitmap_of[variable] == 0:
                continue
            column = variable * stride + first
            for state in range(cardinalities[variable]):
                bitmap = bitmap_of[variable] + state * span
                for word in range(whole):
                    bits[np.uint64(bitmap + word)] = matches(codes, column + 64 * word, state)
                for word in range(whole, lanes * LANE_WORDS):
                    bits[np.uint64(bitmap + word)] = 0
            for row in range(64 * whole, length):
                code = codes[np.uint64(column + row)]
                if code >= 0:
                    bits[np.uint64(bitmap_of[variable] + code * span + whole)] |= 1 << row % 64

        for family in families:
            child_level = starts[family + 1] - starts[family] - 1
            level = next_state[0] = reached[0] = configuration[0] = 0
            while level >= 0:
                variable = members[starts[family] + level]
                states, state = cardinalities[variable], next_state[level]
                if level == child_level:
                    cell = offsets[family] + configuration[level] * states
                    for state in range(states):
                        bitmap = bitmap_of[variable] + state * span
                        counts[cell + state] += overlap(bits, reached[level], bitmap, lanes)
                    level -= 1
                elif state == states:
                    level -= 1
                else:
                    next_state[level] += 1
                    bitmap, scratch = bitmap_of[variable] + state * span, (level + 1) * span
                    if intersect(bits, reached[level], bitmap, lanes, scratch):
                        level += 1
                        next_state[level], reached[level] = 0, scratch
                        configuration[level] = configuration[level - 1] * states + state
