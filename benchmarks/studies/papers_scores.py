"""`eyecatch reproduce` on both papers: their claims and main tables. Pages go to build/reports."""

from pathlib import Path

from benchmarks.harness import format_table
from eyecatch.studies import PAPERS, reproduce
from eyecatch.studies.records import Report, Table, Value

PAGE_DIRECTORY = Path(__file__).parents[2] / "build" / "reports"
MIAO_SETS = ("Toronto", "MIT1003", "objects")


def run(data: Path) -> dict[str, str]:
    reports = {paper: reproduce(paper, data, PAGE_DIRECTORY) for paper in PAPERS}
    if problems := [problem for r in reports.values() for problem in (*r.missing, *r.failures)]:
        raise RuntimeError("; ".join(problems))
    li, miao = (report.tables for report in reports.values())
    areas = {
        f"{name}, {row}": cells
        for name in MIAO_SETS
        for row, cells in miao[f"Table 2: {name}"].rows.items()
    }
    variants = {
        row: {
            f"{name} {column}": cell
            for name in MIAO_SETS
            for column, cell in miao[f"Variants on {name}"].rows[row].items()
            if column in ("AUC", "sAUC", "ROC area")
        }
        for row in miao["Variants on objects"].rows
    }
    claims = {f"{paper}-claims": format_claims(report) for paper, report in reports.items()}
    return claims | {
        "li2015-table1": format_study_table(li["Table 1"], digits=2),
        "li2015-readings": format_study_table(li["Readings of the model"]),
        "miao2014-table2": format_study_table(Table("", areas)),
        "miao2014-variants": format_study_table(Table("", variants)),
        "miao2014-displays": format_study_table(
            miao["Share of displays in which each statement holds"], 2
        ),
        "reproduce-time": format_table(
            ["report", "seconds"], [(f"`{p}`", f"{r.seconds:.0f}") for p, r in reports.items()]
        ),
    }


def format_claims(report: Report) -> str:
    """Return Markdown of each subject's tally and claims."""
    blocks = []
    for subject in report.count_verdicts():
        rows = [
            (c.where, c.text, c.verdict, c.evidence) for c in report.claims if c.subject == subject
        ]
        blocks.append(f"**{report.format_tally(subject)}**")
        blocks.append(format_table(["where", "claim", "verdict", "evidence"], rows))
    return "\n\n".join(blocks)


def format_study_table(source: Table, digits: int = 3) -> str:
    """Return Markdown of the measured values, with the published ones in brackets."""

    def format_cell(cell: Value | str) -> str:
        if isinstance(cell, str):
            return cell
        published = "" if cell.published is None else f" ({cell.published:.{digits}f})"
        return f"{cell.measured:.{digits}f}{published}"

    rows = [
        [name, *(format_cell(r.get(c, "")) for c in source.columns)]
        for name, r in source.rows.items()
    ]
    return format_table(["", *source.columns], rows)
