"""The viewer's controls, and the conditions that they stand for."""

import calendar
from collections.abc import Iterable
from datetime import date, datetime, timedelta
from html import escape
from typing import Any

import viser

from mappearance.conditions.labels import UNKNOWN
from mappearance.report.viewer_stage import Stage
from mappearance.runs.almanac import TIMED_AXES, time_of
from mappearance.runs.trained import View

_MONTHS = tuple(
    (date(2001, n, 1).timetuple().tm_yday, calendar.month_abbr[n]) for n in range(1, 13, 2)
)
_HOURS = tuple((float(hour), f"{hour}") for hour in range(0, 25, 6))
_SIZES = (240, 480, 720, 960, 1280, 1920)
_HELP = (
    "Drag to orbit, right-drag to pan and scroll to zoom. W, A, S, D, Q and E fly. "
    "Choose a test view to see it beside its photograph."
)


class Panel:
    def __init__(self, stage: Stage, gui: viser.GuiApi) -> None:
        self.stage, almanac = stage, stage.trained.almanac
        self.view = stage.first
        self.jump_wanted = True
        self.choices = {f"{view.role}: {name}": view for name, view in stage.tests.items()}
        # Where the sliders settle season and time of day, a choice could only contradict them.
        derived = TIMED_AXES if almanac.times and almanac.place else ()
        with gui.add_folder("Conditions"):
            timed = bool(almanac.times)
            self.day = gui.add_slider("Date", 1, 366, 1, 1, marks=_MONTHS, visible=timed)
            self.hour = gui.add_slider("Hour", 0.0, 24.0, 0.05, 12.0, marks=_HOURS, visible=timed)
            self.labels = {
                axis: gui.add_dropdown(axis.replace("_", " ").capitalize(), [*values, UNKNOWN])
                for axis, values in almanac.values.items()
                if axis not in derived and len(values) > (axis != "weather")
            }
            self.conditions = gui.add_html("")
        with gui.add_folder("Test views"):
            self.choice = gui.add_dropdown("View", list(self.choices))
            steps = gui.add_button_group("Go to", ["Previous", "This", "Next"])
            steps.on_click(lambda _: self._step(steps.options.index(steps.value) - 1))
            photographs = bool(stage.photographs)
            self.compare = gui.add_checkbox("Photograph", photographs, disabled=not photographs)
            self.facts = gui.add_html("")
        with gui.add_folder("Picture"):
            trained_at = max(self.view.camera.width, self.view.camera.height)
            # A neural field's cost grows with its pixels, far faster than that of splats.
            is_splat = stage.trained.job.baseline.startswith("splat")
            start = max(trained_at, 960) if is_splat else trained_at
            sizes = [str(size) for size in sorted({*_SIZES, trained_at})]
            self.size = gui.add_dropdown("Long side", sizes, initial_value=str(start))
            gui.add_html(paragraphs([_HELP]))

    def _step(self, by: int) -> None:
        names = self.choice.options
        _set(self.choice, names[(names.index(self.choice.value) + by) % len(names)])
        self.jump_wanted = True

    def take_jump(self) -> View | None:
        """The test view that the user has just chosen. The controls take on its conditions."""
        if not self.jump_wanted and self.choices[self.choice.value] is self.view:
            return None
        self.jump_wanted, self.view = False, self.choices[self.choice.value]
        for slider, value in zip((self.day, self.hour), self._own_sliders(), strict=True):
            _set(slider, value)
        for axis, choice in self.labels.items():
            _set(choice, self.view.metadata.get(axis, UNKNOWN))
        return self.view

    def _own_time(self) -> datetime:
        times = self.stage.trained.almanac.times
        return time_of(self.view.metadata) or (times[0] if times else datetime(2001, 1, 1))

    def _own_sliders(self) -> tuple[int, float]:
        own = self._own_time()
        return own.timetuple().tm_yday, round(own.hour + own.minute // 3 / 20, 2)

    def changes(self) -> tuple[datetime | None, dict[str, str]]:
        """The time and the labels, where they are not the view's own."""
        own = self.view.metadata
        labels = {a: c.value for a, c in self.labels.items() if c.value != own.get(a, UNKNOWN)}
        if (self.day.value, round(self.hour.value, 2)) == self._own_sliders():
            return None, labels
        # The box beside a slider lets any number through while it is being typed.
        day, hour = min(max(self.day.value, 1), 366), min(max(self.hour.value, 0), 24)
        passed = timedelta(days=day - 1, minutes=round(60 * hour))
        return datetime(self._own_time().year, 1, 1) + passed, labels


def _set(control: Any, value: object) -> None:
    control.value = value  # mypy takes viser's property for read-only


def paragraphs(lines: Iterable[str], colour: str = "inherit") -> str:
    style = f"margin:0.3em 0.9em;font-size:0.8em;overflow-wrap:anywhere;color:{colour}"
    return "".join(f'<p style="{style}">{escape(line)}</p>' for line in lines)
