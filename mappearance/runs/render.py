"""`mappear render`: stills and videos of a trained baseline, at any time and in any condition."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from pathlib import Path

from mappearance.bundle import Metadata
from mappearance.camera import Camera
from mappearance.errors import UserError
from mappearance.progress import track, warn
from mappearance.runs.almanac import Almanac, Labels, time_of
from mappearance.runs.camera_paths import around, through, with_long_side
from mappearance.runs.pictures import check_format, check_size, write_frames
from mappearance.runs.trained import Trained, View, open_trained

LAPSES = ("day", "year")
DEFAULT_FRAMES = 120
LIMITS = {"frames": (2, 10_000), "fps": (1, 120), "size": (16, 4096)}


@dataclass(frozen=True)
class Rendered:
    path: Path
    view: str
    """The image whose camera and conditions were the starting point."""
    conditions: str
    """In words."""
    cameras: list[Camera]
    metadata: list[Metadata]
    """For each frame, what the model was told."""
    caveats: list[str]


def render(
    run: str | Path,
    *,
    at: str | date | None = None,
    weather: str | None = None,
    labels: Labels | None = None,
    view: str | Sequence[str] = (),
    lapse: str | None = None,
    until: str | date | None = None,
    orbit: bool = False,
    frames: int | None = None,
    fps: int = 24,
    size: int | None = None,
    out: str | Path | None = None,
    baseline: str | None = None,
    variant: str | None = None,
    seed: int | None = None,
    fold: str | None = None,
    device: str = "auto",
) -> Rendered:
    """Draw from a view's camera. Whatever is not given stays as it was in that view.

    `lapse`, `until`, `orbit` and more than one view each make a video.
    """
    _check_options(lapse, until, {"frames": frames, "fps": fps, "size": size})
    trained = open_trained(
        run, baseline=baseline, variant=variant, seed=seed, fold=fold, device=device
    )
    almanac, views = trained.almanac, trained.find_views([view] if isinstance(view, str) else view)
    moving = bool(lapse or until or orbit or views[1:])
    if frames and not moving:
        raise UserError(
            "--frames is for a video. Add --lapse, --until, --orbit or a second --view."
        )
    count, base = (frames or DEFAULT_FRAMES) if moving else 1, views[0].metadata
    path = Path(out or ("render.mp4" if moving else "render.png")).expanduser()
    trained.check_destination(path)
    check_format(path, moving)

    start, stated = almanac.read(base, at, weather, labels or {})
    moments: Sequence[datetime | None] = [start] * count
    if lapse or until:
        moments = _passing_time(almanac, start or time_of(base), lapse, until, count)
    by_moment = {
        moment: almanac.metadata(base, moment, stated) for moment in dict.fromkeys(moments)
    }
    metadata = [by_moment[moment] for moment in moments]
    cameras = _cameras(trained, views, orbit, count)
    cameras = [with_long_side(camera, size) if size else camera for camera in cameras]
    check_size(path, count * cameras[0].width * cameras[0].height)

    caveats = list(dict.fromkeys(c for m in by_moment.values() for c in trained.caveats(m, stated)))
    for caveat in caveats:
        warn(f"{caveat}.")
    write_frames(iter(track(map(trained.draw, cameras, metadata), "Rendering", count)), path, fps)
    ends = dict.fromkeys(almanac.describe(end) for end in (metadata[0], metadata[-1]))
    carried: list[Metadata] = [trained.carried(each) for each in metadata]
    return Rendered(path, views[0].name, " to ".join(ends), cameras, carried, caveats)


def _check_options(lapse: str | None, until: object, numbers: dict[str, int | None]) -> None:
    if lapse not in (None, *LAPSES):
        raise UserError(f"--lapse takes day or year, not {lapse!r}. For another span, use --until.")
    if lapse and until:
        raise UserError("--lapse and --until both say how far the time runs. Give one of them.")
    for name, (least, most) in LIMITS.items():
        if (number := numbers[name]) is not None and not least <= number <= most:
            raise UserError(f"--{name} must be from {least} to {most}, not {number}.")


def _passing_time(
    almanac: Almanac,
    start: datetime | None,
    lapse: str | None,
    until: str | date | None,
    count: int,
) -> list[datetime]:
    almanac.require_times("--until" if until else "--lapse")
    if start is None:
        raise UserError("This view has no time to start from. Give one with --at.")
    if lapse == "year":  # whole days of 24 hours, so that the sun does not jump with the clocks
        return [start + timedelta(days=365 * frame // count) for frame in range(count)]
    if until:
        step = (almanac.read_time(until, "--until") - start) / (count - 1)
    else:
        start, step = almanac.local(datetime.combine(start, time())), timedelta(days=1) / count
    return [start + timedelta(seconds=round(step.total_seconds() * n)) for n in range(count)]


def _cameras(trained: Trained, views: Sequence[View], orbit: bool, count: int) -> list[Camera]:
    frame, cameras = trained.frame, [view.camera for view in views]
    if not orbit:
        return through(cameras, count, frame.unit.item())
    if views[1:]:
        raise UserError(f"--orbit starts from one view, and --view names {len(views)}. Give one.")
    return around(cameras[0], count, frame.origin.cpu().numpy(), frame.up.cpu().numpy())
