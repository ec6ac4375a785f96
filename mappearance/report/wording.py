"""The sentences that go with the numbers, the same in the terminal and on the page."""

from typing import TYPE_CHECKING

import pandas as pd

from mappearance.report.boards import Board, Estimate
from mappearance.scoring.metrics import METRICS

if TYPE_CHECKING:
    from mappearance.runs.results import Results

JOINT_POSES = (
    "Camera poses and feature tracks were solved jointly with the test images. Initial points "
    "were placed and coloured from training images only."
)
LONE_SEED = "With one seed, an interval leaves out how much training varies."
SYNTHETIC = "Scores on a synthetic scene do not show how a method does on real photographs."
ISOLATION = {
    "sandboxed": "it was given the bundle, and could not read the scene or other results",
    "process": "it ran in its own process and was given only the bundle, with no sandbox",
    "declared": "the renders were made elsewhere, so nothing checked that test images were unseen",
}


def printable(text: object) -> str:
    """A user's text without the control characters that a terminal or TeX would act on."""
    return "".join(letter if letter.isprintable() else " " for letter in str(text))


def number(value: float, metric: str, sign: str = "") -> str:
    return f"{value:{sign}z.{METRICS[metric].decimals}f}"


def unit(metric: str) -> str:
    return " dB" if metric == "psnr" else ""


def interval(row: Estimate, metric: str, sign: int = 1) -> str:
    if pd.isna(row.low):
        return "no interval"
    low, high = sorted((sign * row.low, sign * row.high))
    return f"95% interval {number(low, metric)} to {number(high, metric)}, for {row.covers}"


def query_fields(board: Board) -> str:
    return ", ".join(["camera", *board.fields])


def verdict(board: Board, metric: str) -> tuple[str, str]:
    """Who wins, and the evidence."""
    ranked = board.ranked(metric)
    if len(ranked) < 2:
        return "No comparison", "It takes two methods with complete results."
    best, level = ranked[0], board.rivals_level_with_best(metric)
    rival = (level or ranked[1:])[0]
    lead = board.difference(best, rival, metric)
    if lead is None or pd.isna(lead.low):
        return "No winner", f"There are too few views to tell {best} from {rival}."
    margin = number(abs(lead.mean), metric) + unit(metric)
    evidence = f"by {margin} ({interval(lead, metric, METRICS[metric].sign)})."
    if level:
        return "No winner", f"{best} and {rival} cannot be told apart: they differ {evidence}"
    return f"{best} wins", f"It beats {rival} {evidence}"


def gaps(results: "Results") -> list[str]:
    """What was asked for and is not in the tables."""
    unfinished = [
        f"{job.status.capitalize()}: {job.label} on {fold.record.label}. {job.error}".strip()
        for fold, job in results.unfinished
    ]
    return unfinished + [f"Skipped {what}: {why}" for what, why in results.skipped.items()]


def faults(board: Board) -> list[str]:
    """What is wrong with the scenes and splits, such as images that were never registered."""
    lines = (
        f"{fold.record.scene}: {fault}" for fold in board.folds for fault in fold.record.faults
    )
    return list(dict.fromkeys(lines))


def remarks(board: Board) -> list[str]:
    """What the methods had to say, such as the fallback for a value they never saw."""
    lines = []
    for method, jobs in board.jobs.items():
        lines += [f"{method}: {note}" for job in jobs for note in job.notes]
        lines += [f"{method} was pretrained on {data}." for job in jobs for data in job.pretraining]
    return list(dict.fromkeys(lines))
