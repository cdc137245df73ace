"""Principal and independent component analysis of samples given as rows."""

import warnings

import numpy as np

from eyecatch._shared.types import Floats
from eyecatch.errors import DatasetError, require_extra

_RANK_TOLERANCE = 1e-12


def fit_pca(samples: Floats, component_count: int) -> tuple[Floats, Floats]:
    """Return the leading unit eigenvectors of the covariance, as rows, and their variances."""
    centered = samples - samples.mean(axis=0, dtype=np.float64)
    variances, vectors = np.linalg.eigh(centered.T @ centered / len(samples))
    variances, vectors = variances[::-1][:component_count], vectors.T[::-1][:component_count]
    if len(variances) < component_count or not variances[-1] > _RANK_TOLERANCE * variances[0]:
        raise DatasetError(
            f"the patches span fewer than {component_count} dimensions; add varied images"
        )
    return _normalize_signs(vectors), variances


def fit_whitening(samples: Floats, component_count: int) -> Floats:
    """Return filters, as rows, whose responses are uncorrelated and have unit variance."""
    vectors, variances = fit_pca(samples, component_count)
    return vectors / np.sqrt(variances)[:, None]


def fit_ica(samples: Floats, component_count: int, *, seed: int, iterations: int = 200) -> Floats:
    """Return FastICA (tanh, symmetric) filters, as rows, whose responses have unit variance."""
    with require_extra("research"):
        from sklearn.decomposition import FastICA
        from sklearn.exceptions import ConvergenceWarning

    whitener = fit_whitening(samples, component_count)
    whitened = (samples - samples.mean(axis=0)) @ whitener.T.astype(samples.dtype)
    ica = FastICA(whiten=False, max_iter=iterations, random_state=seed)
    with warnings.catch_warnings():
        # Nearly Gaussian components never converge, and any rotation of them is as good.
        warnings.simplefilter("ignore", ConvergenceWarning)
        ica.fit(whitened)
    return _normalize_signs(ica.components_ @ whitener)


def _normalize_signs(filters: Floats) -> Floats:
    """Make the largest coefficient of each filter positive, as its sign is arbitrary."""
    largest = np.take_along_axis(filters, np.abs(filters).argmax(axis=1)[:, None], axis=1)
    return np.asarray(np.multiply(filters, np.sign(largest)))
