"""Images with fixations, density maps or masks, recognized from their directory's layout."""

from eyecatch.datasets.dataset import Dataset, Sample, SkippedItems
from eyecatch.datasets.directory_layout import load_dataset
from eyecatch.datasets.fingerprints import compute_fingerprint

__all__ = ["Dataset", "Sample", "SkippedItems", "compute_fingerprint", "load_dataset"]
