"""Registration on a generated campus, where the true poses are known.

    python -m benchmarks.registration FOLDER [VARIANT]... [--seed N]

FOLDER keeps the campus and each variant's result, so a second run does only what is missing. Times
are CPU seconds on one thread. `ours` and `exhaustive` are timed from the images on; the other
variants reuse their matches, and give the time that comes on top.
"""

import argparse
import shutil
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from mappearance import files
from mappearance.capture.database import FeatureDatabase
from mappearance.capture.fitting import robust_similarity
from mappearance.capture.register import solve_and_check
from mappearance.capture.settings import RegisterSettings
from mappearance.capture.shots import shots_of
from mappearance.capture.solve import quiet
from mappearance.capture.upright import Poses
from mappearance.scene.load import survey

SIZE, SAMPLES = (320, 240), 16
# A night frame takes four times as long to render.
FRAMES = {"summer-morning": 132, "autumn-cloudy": 132, "summer-night": 48}
CORRECT_SHARE = 0.01
"""Of the extent: the diagonal of the box round the true cameras."""
VARIANTS = ("ours", "exhaustive", "ours-no-ascents", "exhaustive-no-ascents", "ours-no-gps")


def render_campus(out, seed):
    """As `mappear synth`, but with the poses in truth.csv, where `register` cannot see them."""
    from mappearance.synth.capture import photograph
    from mappearance.synth.schedule import schedule
    from mappearance.synth.site import plan_site

    site, rows, truth = plan_site(seed), [], []
    sessions = {session.name: session for session in schedule(site)}
    with files.atomic(out) as scene:
        for name, frames in FRAMES.items():
            for shot, picture in photograph(site, [sessions[name]], SIZE, frames, SAMPLES):
                path = scene / "images" / shot.name
                path.parent.mkdir(parents=True, exist_ok=True)
                Image.fromarray(picture).save(path, quality=90)
                rows.append({"image": shot.name, **shot.metadata})
                truth.append([shot.name, *shot.world_from_camera[:3, 3]])
        pd.DataFrame(rows).to_csv(scene / "metadata.csv", index=False)
        pd.DataFrame(truth, columns=["image", *"xyz"]).to_csv(scene / "truth.csv", index=False)


def find_features(folder, shots):
    """Once, for all variants. Returns the seconds that it took."""
    if not (folder / "features").exists():
        with files.atomic(folder / "features") as scratch, quiet():
            scratch.mkdir()
            start = time.process_time()
            FeatureDatabase(scratch, shots, RegisterSettings(threads=1))
            files.write_json(scratch / "time.json", {"seconds": time.process_time() - start})
    return files.read_json(folder / "features" / "time.json")["seconds"]


def run(variant, folder, shots):
    family, _, change = variant.partition("-")
    work, seconds = folder / family, 0
    if not change:
        seconds = find_features(folder, shots)
        shutil.rmtree(work, ignore_errors=True)
        shutil.copytree(folder / "features", work)
    if change == "no-ascents":
        shots = [shot for shot in shots if "ascent" not in shot.name]
    if change == "no-gps":
        shots = [replace(shot, place=(np.nan, np.nan)) for shot in shots]
    settings = RegisterSettings(threads=1, pairs="sequences" if family == "ours" else "exhaustive")
    start = time.process_time()
    model, _, warnings = solve_and_check(shots, work, settings)
    seconds += time.process_time() - start
    names = [shot.name for shot in shots]
    centres = Poses.of(model, names).centres
    return {
        "seconds": seconds,
        "warnings": warnings,
        "centres": {
            name: centre.tolist() if np.isfinite(centre[0]) else None
            for name, centre in zip(names, centres, strict=True)
        },
    }


def score(variant, result, conditions, truth, extent):
    centres = {name: centre for name, centre in result["centres"].items() if centre}
    found, true = np.array(list(centres.values())), truth.loc[list(centres)].to_numpy()
    move, _ = robust_similarity(found, true)
    errors = pd.Series(np.linalg.norm(move * found - true, axis=1), list(centres))
    table = conditions.loc[list(result["centres"])].assign(error=errors)
    day, route = table["time_of_day"] == "day", table["sequence"].str.partition("_")[2]
    groups = {
        "day, all": day,
        "day, hall walk": day & (route == "walk_hall"),
        "day, library walk": day & (route == "walk_library"),
        "day, drone": day & ~route.str.startswith("walk"),
        "night": ~day,
    }
    for group, chosen in groups.items():
        error = table["error"][chosen]
        yield {
            "variant": variant,
            "images": group,
            "of": len(error),
            "registered": error.count(),
            "correct": (error <= CORRECT_SHARE * extent).sum(),
            "p90_m": round(error.quantile(0.9), 2),
            "cpu_s": round(result["seconds"]),
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("variants", nargs="*", default=VARIANTS, help=", ".join(VARIANTS))
    parser.add_argument("--seed", type=int, default=2, help="register was tuned on seed 1")
    arguments = parser.parse_args()
    if unknown := set(arguments.variants) - set(VARIANTS):
        parser.error(f"no such variant: {', '.join(unknown)}")
    folder, campus = arguments.folder, arguments.folder / "campus"
    if not campus.exists():
        render_campus(campus, arguments.seed)
    found = survey(campus)
    shots, truth = shots_of(found), pd.read_csv(campus / "truth.csv", index_col="image")[[*"xyz"]]
    extent = np.linalg.norm(truth.max() - truth.min())
    rows = []
    for variant in arguments.variants:
        path = folder / f"{variant}.json"
        if not path.exists():
            files.write_json(path, run(variant, folder, shots))
        result = files.read_json(path)
        rows += score(variant, result, found.scene.conditions, truth, extent)
        for warning in result["warnings"]:
            print(f"{variant}: {warning}")
    print(f"{len(shots)} images; extent {extent:.0f} m")
    print(pd.DataFrame(rows).to_string(index=False))


if __name__ == "__main__":
    main()
