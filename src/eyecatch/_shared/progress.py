"""Progress bars, shown on a terminal only."""

import sys
from collections.abc import Iterable, Iterator


def track_progress[T](
    items: Iterable[T], description: str, total: int | None = None
) -> Iterator[T]:
    """Iterate over ``items``, with a bar on standard error that gives the rate and time left."""
    if sys.stderr is None or not sys.stderr.isatty() or total == 1:
        return iter(items)
    from tqdm import tqdm

    return iter(tqdm(items, desc=description, total=total, leave=False, dynamic_ncols=True))
