"""The tables and charts that answer each question, for the page and for the files alike."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from mappearance.report import charts, tables
from mappearance.report.boards import Board
from mappearance.report.charts import Chart
from mappearance.report.heat import HeatMap, heat_maps
from mappearance.report.tables import Table

Exhibit = Table | Chart | HeatMap


@dataclass(frozen=True)
class Item:
    exhibit: Exhibit
    metric: str = ""
    """The page shows it while this metric is chosen; without one, always."""


def sections(board: Board) -> dict[str, list[Item]]:
    def always(*exhibits: Exhibit) -> list[Item]:
        return _items(exhibits, "")

    def winner(metric: str) -> Sequence[Exhibit]:
        return [
            *charts.leads(board, metric),
            *charts.ablation(board, metric),
            tables.parts(board, metric),
        ]

    def failures(metric: str) -> Sequence[Exhibit]:
        return [
            *heat_maps(board, metric),
            *charts.roles(board, metric),
            *charts.distances(board, metric),
            *(tables.conditions(board, metric, role) for role in board.roles),
        ]

    def each_metric(exhibits: Callable[[str], Sequence[Exhibit]]) -> list[Item]:
        return [item for metric in board.metrics for item in _items(exhibits(metric), metric)]

    distributions = [c for metric in board.metrics for c in charts.distribution(board, metric)]
    return {
        "winner": [
            *always(tables.scores(board, board.roles[0]), tables.gains(board), tables.leads(board)),
            *always(tables.ablation(board), tables.seeds(board)),
            *each_metric(winner),
        ],
        "failures": [
            *each_metric(failures),
            *always(*(tables.scores(board, role) for role in board.roles[1:]), tables.drops(board)),
        ],
        "scenes": [
            *always(tables.costs(board), *distributions, *charts.correlation(board)),
            *each_metric(lambda metric: charts.scene_labels(board, metric)),
        ],
        "split": always(*charts.camera_maps(board), tables.coverage(board)),
    }


def overviews(boards: list[Board]) -> list[Item]:
    headlines = [board for board in boards if board.headline]
    metrics = dict.fromkeys(metric for board in headlines for metric in board.metrics)
    return [item for m in metrics for item in _items([tables.overview(headlines, m)], m)]


def _items(exhibits: Iterable[Exhibit], metric: str) -> list[Item]:
    return [Item(e, metric) for e in exhibits if not isinstance(e, Table) or e.rows]
