"""Points that are much denser along scan lines than across them."""

import numpy as np
import pytest

from fiedler import DiffusionMap, laplace_beltrami, spectrum


def scan_sphere(n_rings, n_per_ring):
    polar, azimuth = np.meshgrid((np.arange(n_rings) + 0.5) / n_rings, 2 * np.arange(n_per_ring) / n_per_ring)
    polar, azimuth = np.pi * polar.ravel(), np.pi * azimuth.ravel()
    return np.column_stack([np.cos(azimuth) * np.sin(polar), np.sin(azimuth) * np.sin(polar), np.cos(polar)])


@pytest.mark.parametrize("shape", [(16, 120), (12, 200), (100, 20)])
def test_scanned_sphere(shape):
    manifold = laplace_beltrami(scan_sphere(*shape))
    assert manifold.dimension == 2
    np.testing.assert_allclose(spectrum(manifold, 4).values, [0, 2, 2, 2], rtol=0.15)


def test_diffusion_map_of_a_scanned_sphere_is_a_sphere():
    radii = np.linalg.norm(DiffusionMap(3).fit_transform(scan_sphere(16, 120)), axis=1)
    np.testing.assert_allclose(radii, radii.mean(), rtol=0.05)


def test_turns_of_a_helix_are_not_joined():
    angles = np.linspace(0, 20 * np.pi, 4000)
    manifold = laplace_beltrami(np.column_stack([np.cos(angles), np.sin(angles), 0.05 * angles]))
    assert spectrum(manifold, 2).values[1] == pytest.approx(1 / 20**2, rel=0.05)
