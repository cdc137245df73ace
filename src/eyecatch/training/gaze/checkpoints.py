"""Resumable stages: each result is stored in a directory, under a digest of its inputs."""

import hashlib
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from eyecatch.errors import WeightsError
from eyecatch.io.files import atomic_write

_FORMAT_VERSION = 2  # Part of every digest, so that checkpoints of another format are never read.


@contextmanager
def seed_torch(seed: int) -> Iterator[None]:
    """Seed PyTorch inside the block, and restore the caller's random state afterwards."""
    with torch.random.fork_rng(devices=range(torch.cuda.device_count())):
        torch.manual_seed(seed)
        yield


def hash_arrays(arrays: Iterable[NDArray[Any] | None]) -> str:
    """Return a digest that changes with any value in ``arrays``."""
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(b"" if array is None else np.ascontiguousarray(array).data)
    return digest.hexdigest()


@dataclass(frozen=True)
class Checkpoints:
    """Runs each stage with its own seed, so that a resumed run equals an uninterrupted one."""

    directory: Path | None
    digest: str = str(_FORMAT_VERSION)
    wall_seconds: dict[str, float] = field(default_factory=dict)
    """By digest, the time that each stage took when it ran."""

    def add_inputs(self, *inputs: object) -> Checkpoints:
        """Return the checkpoints of stages that also depend on ``inputs``, hashed by ``repr``."""
        digest = hashlib.blake2b(repr((self.digest, inputs)).encode(), digest_size=7)
        return replace(self, digest=digest.hexdigest())

    def run_stage[T](self, name: str, compute: Callable[[], T]) -> T:
        """Return the stored result of ``compute``, or else compute and store it."""
        digest = self.add_inputs(name).digest
        path = self.directory and self.directory / f"{name}-{digest}.pt"
        result: T
        if path and path.is_file():
            try:
                result, seconds = torch.load(path, "cpu", weights_only=True)
            except Exception as error:  # A damaged archive can fail in many ways.
                raise WeightsError(f"{path}: this checkpoint is damaged; delete it") from error
        else:
            start_time = time.perf_counter()
            with seed_torch(int(digest, 16)):
                result = compute()
            seconds = time.perf_counter() - start_time
            if path:
                with atomic_write(path) as file:
                    torch.save((result, seconds), file)
        self.wall_seconds[digest] = seconds
        return result
