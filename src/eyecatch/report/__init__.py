"""Attention reports: from images, web pages and documents to a comparison of their regions."""

from eyecatch.report.pipeline import render_report, write_report

__all__ = ["render_report", "write_report"]
