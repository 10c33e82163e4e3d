"""Transfers between particles and the 27 nearest nodes of a sparse grid, with quadratic B-splines.

What makes it fast: a particle's channels are one vector, and nodes are looked up once for each occupied
cell and not for each particle.

`places` are in cells. `stencil` is each particle's cell, and each cell's 27 nodes. Particles have `terms`
rows each: a value, and with 4 also its slopes along x, y and z, in the particle's own frame: `turns` are the
cosine and the sine of its heading, and are empty with one term. All three kernels are derivatives of the
sum over particles, nodes and terms of `weight * (particle's row . node's row)`.
"""

from typing import Any

import numpy as np

from pcloud.ops.kernels.compiling import njit
from pcloud.ops.kernels.rows import add_scaled, dot, load_row, scaled, store_row, zero_row

AXIS_BITS = 16  # of a key, below those of the scene
Stencil = tuple[np.ndarray, np.ndarray]


@njit(cache=True, nogil=True)
def _number(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each key's number in the order of first appearance, and the distinct keys."""
    bits = int(np.log2(len(keys) + 1)) + 2
    table = np.full(1 << bits, -1, np.int32)
    numbers, distinct = np.empty(len(keys), np.uint32), np.empty(len(keys), np.int64)
    count = 0
    for row, key in enumerate(keys):
        slot = np.int64((np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(64 - bits))
        while table[slot] >= 0 and distinct[table[slot]] != key:
            slot = (slot + 1) & (len(table) - 1)
        if table[slot] < 0:
            table[slot] = count
            distinct[count] = key
            count += 1
        numbers[row] = table[slot]
    return numbers, distinct[:count]


@njit(cache=True, nogil=True)
def locate(places: np.ndarray, scenes: np.ndarray, around: np.ndarray) -> tuple[Stencil, int]:
    """The stencil and the number of nodes. `around` is what a cell's key gains for each of its nodes."""
    keys = scenes.copy()
    for row in range(len(keys)):
        for axis in range(3):
            keys[row] = (keys[row] << AXIS_BITS) + np.int64(np.rint(places[row, axis])) + 2 ** (AXIS_BITS - 1)
    cells, distinct = _number(keys)
    nodes, found = _number((distinct.reshape(-1, 1) + around).ravel())
    return (cells, nodes.reshape(-1, 27)), len(found)


@njit(cache=True, nogil=True, forceinline=True)
def _splines(place: Any) -> tuple[Any, Any, Any, Any]:
    """Three nodes' weights for a value and for its least-squares slope, then the derivatives of both."""
    half, one, four = np.float32(0.5), np.float32(1), np.float32(4)
    x = place - np.rint(place)
    w = half * (half - x) * (half - x), np.float32(0.75) - x * x, half * (half + x) * (half + x)
    d = x - half, -x - x, x + half
    arms = -one - x, -x, one - x
    slopes = four * w[0] * arms[0], four * w[1] * arms[1], four * w[2] * arms[2]
    bends = four * (d[0] * arms[0] - w[0]), four * (d[1] * arms[1] - w[1]), four * (d[2] * arms[2] - w[2])
    return w, slopes, d, bends


@njit(cache=True, nogil=True, forceinline=True)
def _slopes(rows: np.ndarray, turns: np.ndarray, row: int) -> tuple[Any, Any, Any]:
    """A particle's, along the grid's axes."""
    if not len(turns):
        return zero_row(rows), zero_row(rows), zero_row(rows)
    ahead, aside = load_row(rows, 4 * row + 1), load_row(rows, 4 * row + 2)
    cosine, sine = turns[row, 0], turns[row, 1]
    along_x = add_scaled(scaled(cosine, ahead), -sine, aside)
    return along_x, add_scaled(scaled(cosine, aside), sine, ahead), load_row(rows, 4 * row + 3)


@njit(cache=True, nogil=True)
def scatter(
    places: np.ndarray,
    stencil: Stencil,
    rows: np.ndarray,
    turns: np.ndarray,
    nodes: np.ndarray,
    first: int,
    last: int,
) -> None:
    """Add the rows of the particles `first:last` to `nodes`."""
    cells, corners = stencil
    terms = 4 if len(turns) else 1
    for row in range(first, last):
        wx, sx, _, _ = _splines(places[row, 0])
        wy, sy, _, _ = _splines(places[row, 1])
        wz, sz, _, _ = _splines(places[row, 2])
        own = corners[cells[row]]
        value = load_row(rows, terms * row)
        along_x, along_y, along_z = _slopes(rows, turns, row)
        for i in range(3):
            plane = add_scaled(scaled(wx[i], value), sx[i], along_x)
            for j in range(3):
                line = add_scaled(scaled(wy[j], plane), wx[i] * sy[j], along_y)
                rising = scaled(wx[i] * wy[j], along_z)
                for k in range(3):
                    node = own[9 * i + 3 * j + k]
                    store_row(
                        nodes, node, add_scaled(add_scaled(load_row(nodes, node), wz[k], line), sz[k], rising)
                    )


@njit(cache=True, nogil=True)
def gather(
    places: np.ndarray,
    stencil: Stencil,
    rows: np.ndarray,
    turns: np.ndarray,
    nodes: np.ndarray,
    first: int,
    last: int,
) -> None:
    """Fill the rows of the particles `first:last`."""
    cells, corners = stencil
    terms = 4 if len(turns) else 1
    for row in range(first, last):
        wx, sx, _, _ = _splines(places[row, 0])
        wy, sy, _, _ = _splines(places[row, 1])
        wz, sz, _, _ = _splines(places[row, 2])
        own = corners[cells[row]]
        value = along_x = along_y = along_z = zero_row(nodes)
        for i in range(3):
            plane = zero_row(nodes)
            for j in range(3):
                line = rising = zero_row(nodes)
                for k in range(3):
                    node = load_row(nodes, own[9 * i + 3 * j + k])
                    line, rising = add_scaled(line, wz[k], node), add_scaled(rising, sz[k], node)
                plane = add_scaled(plane, wy[j], line)
                along_y = add_scaled(along_y, wx[i] * sy[j], line)
                along_z = add_scaled(along_z, wx[i] * wy[j], rising)
            value, along_x = add_scaled(value, wx[i], plane), add_scaled(along_x, sx[i], plane)
        store_row(rows, terms * row, value)
        if terms > 1:
            cosine, sine = turns[row, 0], turns[row, 1]
            store_row(rows, terms * row + 1, add_scaled(scaled(cosine, along_x), sine, along_y))
            store_row(rows, terms * row + 2, add_scaled(scaled(cosine, along_y), -sine, along_x))
            store_row(rows, terms * row + 3, along_z)


@njit(cache=True, nogil=True)
def by_places(
    places: np.ndarray,
    stencil: Stencil,
    rows: np.ndarray,
    turns: np.ndarray,
    nodes: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill `out` with the derivative by each particle's place."""
    cells, corners = stencil
    terms = 4 if len(turns) else 1
    for row in range(len(places)):
        wx, sx, dx, bx = _splines(places[row, 0])
        wy, sy, dy, by = _splines(places[row, 1])
        wz, sz, dz, bz = _splines(places[row, 2])
        own = corners[cells[row]]
        value = load_row(rows, terms * row)
        along_x, along_y, along_z = _slopes(rows, turns, row)
        x = y = z = places.dtype.type(0)
        for i in range(3):
            plane = add_scaled(scaled(wx[i], value), sx[i], along_x)
            plane_by_x = add_scaled(scaled(dx[i], value), bx[i], along_x)
            for j in range(3):
                line = rising = line_by_z = rising_by_z = zero_row(nodes)
                for k in range(3):
                    node = load_row(nodes, own[9 * i + 3 * j + k])
                    line, rising = add_scaled(line, wz[k], node), add_scaled(rising, sz[k], node)
                    line_by_z = add_scaled(line_by_z, dz[k], node)
                    rising_by_z = add_scaled(rising_by_z, bz[k], node)
                lift = dot(rising, along_z)
                x += dot(line, add_scaled(scaled(wy[j], plane_by_x), dx[i] * sy[j], along_y))
                x += dx[i] * wy[j] * lift
                y += dot(line, add_scaled(scaled(dy[j], plane), wx[i] * by[j], along_y))
                y += wx[i] * dy[j] * lift
                z += dot(line_by_z, add_scaled(scaled(wy[j], plane), wx[i] * sy[j], along_y))
                z += wx[i] * wy[j] * dot(rising_by_z, along_z)
        out[row, 0], out[row, 1], out[row, 2] = x, y, z
