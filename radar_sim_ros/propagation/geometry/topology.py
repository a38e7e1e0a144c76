"""Which vertices, edges and faces of a mesh are the same or are joined.

An edge's index is 3 * face + corner. Vectors are (3, items) here, as NumPy is several times slower
along a short last axis.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from radar_sim_ros.base.arrays import Bools, Floats, Ints
from radar_sim_ros.base.blocks import blocks

HASH_FACTOR = np.uint64(0x9E3779B97F4A7C15)


def group_rows(columns: Sequence[Ints]) -> tuple[Ints, Bools]:
    """Return an order that puts equal rows together, each set rising, and where each set starts.

    It sorts one integer per row, with a key above the row's index. That is far quicker than
    `np.lexsort`, which is left with the few rows whose keys are equal by chance.
    """
    count = len(columns[0])
    bits, keys = np.uint64(count.bit_length()), np.zeros(count, np.uint64)
    ranges = [(int(own.min()), int(own.max()) + 1) for own in columns] if count else []
    exact = math.prod(high - low for low, high in ranges) << int(bits) < 2**64
    for own, (low, high) in zip(columns, ranges, strict=False):
        keys *= np.uint64(high - low) if exact else HASH_FACTOR
        np.add(keys, own - own.dtype.type(low), out=keys, dtype=np.uint64, casting="unsafe")
        if not exact:
            keys *= HASH_FACTOR
            keys ^= keys >> np.uint64(32)
    keys <<= bits
    keys |= np.arange(count, dtype=np.uint32)
    keys.sort()
    order = keys.astype(np.uint32).view(np.int32) & np.int32((1 << int(bits)) - 1)
    keys >>= bits
    starts = np.ones(count, bool)
    np.not_equal(keys[1:], keys[:-1], out=starts[1:])
    if exact:
        return order, starts

    def differ(places: Ints) -> Bools:
        here, before = order[places], order[places - 1]
        return np.asarray(np.any([own[here] != own[before] for own in columns], axis=0))

    repeats = np.flatnonzero(~starts)
    if len(clashes := repeats[differ(repeats)]):
        places = np.flatnonzero(np.isin(keys, keys[clashes]))
        rows = order[places]
        order[places] = rows[np.lexsort([*(own[rows] for own in columns), keys[places]])]
        starts[places[1:]] = differ(places[1:])
    return order, starts


def group_numbers(order: Ints, starts: Bools) -> Ints:
    """Return the set that each row is in, given the result of `group_rows`."""
    numbers = np.empty(len(order), np.int32)
    numbers[order] = np.cumsum(starts, dtype=np.int32) - 1
    return numbers


def distinct_faces(faces: Ints) -> Ints:
    """Return, in order, the first of each set of faces with the same three vertices."""
    a, b, c = faces.T
    low, high = np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c)
    order, starts = group_rows([low, a ^ b ^ c ^ low ^ high, high])
    return np.sort(order[starts])


def shared_edges(faces: Ints) -> Ints:
    """Return the (2, pairs) edges with the same two ends."""
    start, end = faces.ravel(), np.roll(faces, -1, axis=1).ravel()
    order, starts = group_rows([np.minimum(start, end), np.maximum(start, end)])
    # Up to four faces may meet at an edge, as where a wall stands on a floor's seam.
    pairs, same = [], np.ones(len(order), bool)
    for step in (1, 2, 3):
        same = same[:-1] & ~starts[step:]
        pairs.append(np.stack([order[:-step][same], order[step:][same]]))
    return np.concatenate(pairs[::-1], axis=1)


def components(links: Ints, count: int) -> Ints:
    """Return the connected component of each of `count` items, given (2, links) between them."""
    if not links.size:
        return np.arange(count, dtype=np.int32)
    graph = coo_array((np.ones(links.shape[1]), tuple(links)), shape=(count, count)).tocsr()
    return connected_components(graph, directed=False)[1]


def corners_by_block(vertices: Floats, faces: Ints) -> Iterator[tuple[slice, Floats]]:
    """Yield runs of faces that fit the CPU cache, with their (corner, axis, face) coordinates."""
    for own in blocks(len(faces), 9):
        yield own, np.ascontiguousarray(vertices.take(faces[own], axis=0).transpose(1, 2, 0))


def dot(first: Floats, second: Floats) -> Floats:
    return np.asarray(first[0] * second[0] + first[1] * second[1] + first[2] * second[2])


def norm(vectors: Floats) -> Floats:
    return np.sqrt(dot(vectors, vectors))


def edge_lengths(corners: Floats) -> Floats:
    """Return the (3, faces) lengths of the edges from each corner to the next."""
    return norm((corners[[1, 2, 0]] - corners).swapaxes(0, 1))
