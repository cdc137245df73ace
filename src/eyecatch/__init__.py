"""Predict where people look in an image.

Public names load on first use, so ``import eyecatch`` imports no numeric library. They are listed
in ``__init__.pyi``.
"""

import lazy_loader

__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
# These modules need an extra, which ``import *`` and ``help`` must not require.
__all__ = [name for name in _names if name not in ("cluster", "losses")]
