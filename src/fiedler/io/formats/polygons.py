"""Split the faces of a mesh into triangles."""

from typing import NamedTuple

import numpy as np


class Polygons(NamedTuple):
    """Each face's number of corners, and the vertex indices of all corners in one array."""

    sizes: np.ndarray
    corners: np.ndarray


def triangulate(vertices: np.ndarray, polygons: Polygons) -> np.ndarray:
    """Split each face into a fan of triangles from its first corner, or by ear clipping if it is concave."""
    sizes, corners = polygons
    if len(corners) and not 0 <= corners.min() <= corners.max() < len(vertices):
        raise ValueError(f"A face uses a vertex that is not there: the file has {len(vertices):,}.")
    if (sizes == 3).all():
        return corners.reshape(-1, 3)
    starts = sizes.cumsum() - sizes
    first_triangles = (sizes - 2).cumsum() - (sizes - 2)
    faces = np.repeat(np.arange(len(sizes)), sizes - 2)
    seconds = starts[faces] + np.arange(len(faces)) - first_triangles[faces] + 1
    triangles = corners[np.column_stack([starts[faces], seconds, seconds + 1])]
    a, b, c = vertices[triangles.T]
    with np.errstate(invalid="ignore", over="ignore"):  # `Mesh` names a position that is not finite
        normals = np.cross(b - a, c - a)
        face_normals = np.add.reduceat(normals, first_triangles)
        is_inverted = np.einsum("ij,ij->i", normals, face_normals[faces]) <= 0
    for face in np.unique(faces[is_inverted & (sizes[faces] > 3)]).tolist():
        outline = corners[starts[face] : starts[face] + sizes[face]]
        ears = _clip_ears(vertices[outline], face_normals[face])
        triangles[first_triangles[face] : first_triangles[face] + len(ears)] = outline[ears]
    return triangles


def _clip_ears(positions: np.ndarray, normal: np.ndarray) -> np.ndarray:
    """Return the triangles of one polygon, as indices of its corners."""
    remaining = list(range(len(positions)))
    triangles = []
    index = 0
    failure_count = 0
    while len(remaining) > 3:
        ear = [remaining[(index + offset) % len(remaining)] for offset in (-1, 0, 1)]
        # A polygon that crosses itself or has no area may have no ear, and then any corner will do.
        if failure_count > len(remaining) or _is_ear(positions[ear], positions[remaining], normal):
            triangles.append(ear)
            remaining.remove(ear[1])
            failure_count = 0
        else:
            index = index + 1
            failure_count = failure_count + 1
    return np.array([*triangles, remaining])


def _is_ear(triangle: np.ndarray, outline: np.ndarray, normal: np.ndarray) -> bool:
    """Return whether three consecutive corners turn the polygon's way, and their triangle touches no other corner."""
    sides = np.roll(triangle, -1, axis=0) - triangle
    if np.cross(sides[0], sides[1]) @ normal <= 0:
        return False
    offsets = outline[:, None] - triangle
    is_inside = (np.cross(sides, offsets) @ normal >= 0).all(axis=1)
    return not (is_inside & offsets.any(axis=2).all(axis=1)).any()
