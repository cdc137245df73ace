"""Export of image and video evaluation results."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from eyecatch._shared.types import PathLike
from eyecatch._shared.version import __version__
from eyecatch.evaluation.bootstrap import CONFIDENCE
from eyecatch.evaluation.metric_registry import METRIC_SPECS
from eyecatch.io.outputs import check_outputs, check_suffix, write_output
from eyecatch.io.tables import write_csv

FORMAT_VERSION = 1
_LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*-`'"}  # Not arguments or ligatures.
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': r"\texttt{\char34}"}
)


class EvaluationResult(ABC):
    """Base class of evaluation results. Subclasses are dataclasses with ``repr=False``."""

    notes: Sequence[str]
    failures: Sequence[str]
    inputs: Sequence[Path]

    @abstractmethod
    def table(self) -> str:
        """Format the scores and each metric's convention as plain text."""

    @abstractmethod
    def _build_document(self) -> dict[str, Any]:
        """Return the JSON document without ``format``, ``eyecatch``, ``notes`` and ``failures``."""

    @abstractmethod
    def _iterate_csv_rows(self) -> Iterator[Sequence[Any]]:
        """Yield the header, then one row per model and image or clip."""

    def __repr__(self) -> str:
        return "\n".join([self.table(), *self.notes, *self.failures])

    def to_json(self) -> str:
        """Serialize all results, including those per image or clip, as one JSON document."""
        versions = {"format": FORMAT_VERSION, "eyecatch": __version__}
        messages = {"notes": self.notes, "failures": self.failures}
        return json.dumps(versions | self._build_document() | messages, indent=2)

    def to_latex(self) -> str:
        """Format the scores as a LaTeX ``tabular``, with the best model's in bold."""
        document = self._build_document()
        models, headers = document["models"], ["Model"]
        rows = [
            [escape_latex(name + " (trained on these)" * bool(model.get("trained_on")))]
            for name, model in models.items()
        ]
        competitors = [model["scores"] for model in models.values() if not model.get("reference")]
        for key, convention in document["metrics"].items():
            select_best, arrow = (min, "down") if "lower is better" in convention else (max, "up")
            label = METRIC_SPECS[key].label if key in METRIC_SPECS else key
            headers.append(f"{escape_latex(label)} $\\{arrow}arrow$")
            best = select_best(
                (scores[key] for scores in competitors if key in scores), default=None
            )
            for row, model in zip(rows, models.values(), strict=True):
                value = model["scores"].get(key)
                is_bold = len(competitors) > 1 and value == best
                row.append(_format_latex_score(value, model.get("intervals", {}).get(key), is_bold))
        comment = f"{document['dataset']}: scores, and any {CONFIDENCE:.0%} bootstrap intervals"
        return format_latex_table(comment, headers, rows)

    def save_latex(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write `to_latex` to a ``.tex`` file.

        Parameters
        ----------
        path
            The output file.
        overwrite
            Whether to replace a file that eyecatch did not write.

        Raises
        ------
        OutputError
            If ``path`` has another suffix, is one of ``inputs`` or may not be replaced.
        """
        check_suffix(path, [".tex"])
        write_output(path, f"{self.to_latex()}\n".encode(), self.inputs, overwrite=overwrite)

    def save_json(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write `to_json` to a ``.json`` file.

        Parameters
        ----------
        path
            The output file.
        overwrite
            Has no effect here: a named ``.json`` result is always replaceable.

        Raises
        ------
        OutputError
            If ``path`` has another suffix, is one of ``inputs`` or is not writable.
        """
        check_suffix(path, [".json"])
        write_output(path, f"{self.to_json()}\n".encode(), self.inputs, overwrite=overwrite)

    def save_csv(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write a ``.csv`` file with a row per model and image or clip, and a column per metric.

        Parameters
        ----------
        path
            The output file.
        overwrite
            Has no effect here: a named ``.csv`` result is always replaceable.

        Raises
        ------
        OutputError
            If ``path`` has another suffix, is one of ``inputs`` or is not writable.
        """
        check_suffix(path, [".csv"])
        check_outputs([path], self.inputs, overwrite=overwrite)
        header, *rows = self._iterate_csv_rows()
        write_csv(path, header, rows)


def escape_latex(text: str) -> str:
    """Return LaTeX source that typesets ``text`` literally, on one line."""
    return _replace_unprintable(text).translate(_LATEX_ESCAPES)


def format_latex_table(
    comment: str, headers: Sequence[str], rows: Iterable[Sequence[str]], text_column_count: int = 1
) -> str:
    """Return a ``tabular`` of cells in LaTeX source. It uses booktabs if that is loaded."""
    header_line, *row_lines = (" & ".join(cells) + r" \\" for cells in (headers, *rows))
    alignment = "l" * text_column_count + "c" * (len(headers) - text_column_count)
    return "\n".join(
        [
            f"% {_replace_unprintable(comment)}",
            *(rf"\providecommand{{\{name}rule}}{{\hline}}%" for name in ("top", "mid", "bottom")),
            rf"\begin{{tabular}}{{{alignment}}}",
            *(r"\toprule", header_line, r"\midrule", *row_lines, r"\bottomrule"),
            r"\end{tabular}",
        ]
    )


def _replace_unprintable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def _format_latex_score(value: float | None, interval: list[float] | None, is_bold: bool) -> str:
    if value is None:
        return "--"
    cell = rf"$\mathbf{{{value:.3f}}}$" if is_bold else f"${value:.3f}$"
    return cell + (
        rf" {{\scriptsize $[{interval[0]:.2f}, {interval[1]:.2f}]$}}" if interval else ""
    )
