import numpy as np
import pytest


@pytest.fixture
def blobs():
    """Three unit Gaussians of 50 points at 8·e_j in 10 dimensions, with their labels."""
    truth = np.repeat([0, 1, 2], 50)
    return 8 * np.eye(10)[truth] + np.random.default_rng(0).normal(size=(150, 10)), truth


@pytest.fixture
def circles():
    angles = np.linspace(0, 2 * np.pi, 100, endpoint=False)
    ring = np.column_stack([np.cos(angles), np.sin(angles)])
    return np.vstack([ring, 2 * ring]), np.repeat([0, 1], 100)
