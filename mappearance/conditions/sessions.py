"""Sessions for the images that state none."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import count

from mappearance.conditions.facts import Facts
from mappearance.faults import Faults

GAP = timedelta(minutes=30)


def derive_sessions(facts: Facts, faults: Faults) -> None:
    """A gap of 30 minutes or a change of labels starts a new session. Elevation does not."""
    axes = [axis for axis in facts.axes if axis != "elevation"]
    _report_mixed(facts, axes, faults)

    times = {name: moment.replace(tzinfo=UTC) for name, moment in facts.wall_clocks.items()}
    times |= facts["timestamp"]
    timed: dict[tuple, list[str]] = defaultdict(list)
    untimed: dict[tuple, list[str]] = defaultdict(list)
    for name in facts.names:
        if name not in facts["session"]:
            labels = tuple(facts[axis].get(name) for axis in axes)
            if name in times:
                timed[labels].append(name)
            else:
                untimed[facts.dates.get(name), *labels].append(name)

    runs = [run for names in timed.values() for run in _runs(names, times)]
    runs.sort(key=lambda run: (times[run[0]], run[0]))
    per_day = Counter(times[run[0]].date() for run in runs)
    taken = set(facts["session"].values())

    def add(names: list[str], title: str, source: str = "derived") -> None:
        titles = (title if number == 1 else f"{title}_{number}" for number in count(1))
        taken.add(title := next(free for free in titles if free not in taken))
        for name in names:
            facts.offer(name, source, {"session": title})

    for run in runs:
        start = times[run[0]]
        add(run, f"{start:%Y-%m-%d}" if per_day[start.date()] == 1 else f"{start:%Y-%m-%d_%H%M}")
    for labels, names in untimed.items():
        if known := [str(label) for label in labels if label]:
            add(names, str(labels[0] or "_".join(known)))
        elif len(folders := _by_folder(names)) > 1:
            for folder, inside in folders.items():
                add(inside, folder, "folder")
        elif len(names) == len(facts.names):
            add(names, "all")


def _runs(names: list[str], times: dict[str, datetime]) -> Iterator[list[str]]:
    run: list[str] = []
    for name in sorted(names, key=times.__getitem__):
        if run and times[name] - times[run[-1]] >= GAP:
            yield run
            run = []
        run.append(name)
    yield run


def _by_folder(names: list[str]) -> dict[str, list[str]]:
    """Nothing, unless every image is in a folder and the folders are not a data set's splits."""
    folders = defaultdict(list)
    for name in names:
        folders[name.rpartition("/")[0].partition("/")[0]].append(name)
    return {} if folders.keys() & {"", "train", "test"} else folders


def _report_mixed(facts: Facts, axes: list[str], faults: Faults) -> None:
    for axis in axes:
        seen = defaultdict(set)
        for name, session in facts["session"].items():
            if name in facts[axis]:
                seen[session].add(facts[axis][name])
        for session, labels in sorted(seen.items()):
            if len(labels) > 1:
                faults.warn(
                    f"Sessions mix several values of `{axis}`. Holding one out leaves the rest of "
                    "the session unused.",
                    f"{session}: {' and '.join(sorted(labels))}",
                )
