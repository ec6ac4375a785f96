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

    @property
    def wide(self) -> bool:
        if isinstance(self.exhibit, Table):
            return len(self.exhibit.header) > 5 and self.exhibit.name != "coverage"
        return isinstance(self.exhibit, HeatMap)


def sections(board: Board) -> dict[str, list[Item]]:
    def always(*exhibits: Exhibit) -> list[Item]:
        return _items(exhibits, "")

    def by_metric(make: Callable[[Board, str], Sequence[Exhibit]]) -> list[Item]:
        return [item for metric in board.metrics for item in _items(make(board, metric), metric)]

    headline, *others = (tables.scores(board, role) for role in board.roles)
    distributions = [c for metric in board.metrics for c in charts.distribution(board, metric)]
    return {
        "winner": [
            *always(headline, tables.leads(board)),
            *by_metric(charts.leads),
            *always(tables.ablation(board)),
            *by_metric(charts.ablation),
            *always(tables.gains(board), tables.seeds(board)),
        ],
        "failures": [
            *by_metric(heat_maps),
            *by_metric(charts.roles),
            *always(tables.drops(board)),
            *by_metric(charts.distances),
            *by_metric(lambda _, m: [tables.conditions(board, m, role) for role in board.roles]),
            *always(*others),
        ],
        "scenes": [
            *always(tables.costs(board), *distributions, *charts.correlation(board)),
            *by_metric(charts.scene_labels),
            *by_metric(lambda _, metric: [tables.parts(board, metric)]),
        ],
        "split": always(*charts.camera_maps(board), tables.coverage(board)),
    }


def overviews(boards: list[Board]) -> list[Item]:
    headlines = [board for board in boards if board.headline]
    metrics = dict.fromkeys(metric for board in headlines for metric in board.metrics)
    return [item for m in metrics for item in _items([tables.overview(headlines, m)], m)]


def _items(exhibits: Iterable[Exhibit], metric: str) -> list[Item]:
    return [Item(e, metric) for e in exhibits if not isinstance(e, Table) or e.rows]
