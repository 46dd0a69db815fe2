"""Scoring files of any length in bounded memory: read, screen, score, write and watch for drift."""

from votary.batch.folders import score_folder, score_on_cluster
from votary.batch.paths import BatchPaths
from votary.batch.scoring import FileResult, ScoreOptions, score_file

__all__ = [
    "BatchPaths",
    "FileResult",
    "ScoreOptions",
    "score_file",
    "score_folder",
    "score_on_cluster",
]
