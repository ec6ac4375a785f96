"""Registration on a generated campus, where the true poses are known.

    python -m benchmarks.registration FOLDER [VARIANT]... [--seed N]

FOLDER/seedN keeps the campus and each variant's result, so a second run does only what is missing.
Times are CPU seconds on one thread. `ours` and `exhaustive` are timed from the images on; the other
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
from scipy.spatial.transform import Rotation

from mappearance import files
from mappearance.capture.database import FeatureDatabase
from mappearance.capture.fitting import robust_similarity
from mappearance.capture.register import solve_and_check
from mappearance.capture.settings import RegisterSettings
from mappearance.capture.shots import positions_of, sequences_of, shots_of
from mappearance.capture.solve import quiet
from mappearance.capture.upright import Poses
from mappearance.scene.load import survey

SIZE, SAMPLES = (320, 240), 16
# A night frame takes four times as long to render.
FRAMES = {"summer-morning": 132, "autumn-cloudy": 132, "summer-night": 48}
CORRECT_SHARE = 0.01
"""Of the extent: the diagonal of the box round the true cameras."""
POOR_GPS_M, POOR_GPS_MEMORY, WILD_FIX_M, WILD_SHARE = 5, 0.9, 30, 0.03
VARIANTS = (
    *("ours", "exhaustive", "ours-no-ascents", "exhaustive-no-ascents"),
    *("ours-poor-gps", "ours-drone-gps", "fixes"),
)
POSE = [*"xyz", "turn_x", "turn_y", "turn_z"]
"""The centre, and the rotation vector from the camera's axes to the world's."""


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
                turn = Rotation.from_matrix(shot.world_from_camera[:3, :3]).as_rotvec()
                truth.append([shot.name, *shot.world_from_camera[:3, 3], *turn])
        pd.DataFrame(rows).to_csv(scene / "metadata.csv", index=False)
        pd.DataFrame(truth, columns=["image", *POSE]).to_csv(scene / "truth.csv", index=False)


def find_features(folder, shots):
    """Once, for all variants. Returns the seconds that it took."""
    if not (folder / "features").exists():
        with files.atomic(folder / "features") as scratch, quiet():
            scratch.mkdir()
            start = time.process_time()
            FeatureDatabase(scratch, shots, RegisterSettings(threads=1))
            files.write_json(scratch / "time.json", {"seconds": time.process_time() - start})
    return files.read_json(folder / "features" / "time.json")["seconds"]


def with_poor_gps(shots):
    """As a phone has it among buildings: an error that wanders, a few wild fixes, and no height."""
    rng, shots = np.random.default_rng(0), list(shots)
    for name, members in sequences_of(shots).items():
        error = rng.normal(0, POOR_GPS_M, 2)
        for index in members if "walk" in name else ():
            fresh = rng.normal(0, POOR_GPS_M * np.sqrt(1 - POOR_GPS_MEMORY**2), 2)
            error = POOR_GPS_MEMORY * error + fresh
            metres = error + (rng.random() < WILD_SHARE) * rng.normal(0, WILD_FIX_M, 2)
            place = shots[index].place
            degrees = metres / 111_200 / (1, np.cos(np.radians(place[0])))
            shots[index] = replace(shots[index], place=tuple(place + degrees), height=np.nan)
    return shots


def run(variant, folder, shots):
    if variant == "fixes":  # what GPS alone would score, with no image read
        poses = {s.name: [*at, 0, 0, 0] for s, at in zip(shots, positions_of(shots), strict=True)}
        return {"seconds": 0, "warnings": [], "poses": poses}
    family, _, change = variant.partition("-")
    work, seconds = folder / family, 0
    if not change:
        seconds = find_features(folder, shots)
        shutil.rmtree(work, ignore_errors=True)
        shutil.copytree(folder / "features", work)
    if change == "no-ascents":
        shots = [shot for shot in shots if "ascent" not in shot.name]
    if change == "poor-gps":
        shots = with_poor_gps(shots)
    if change == "drone-gps":  # a phone's video has no fix for each frame
        lost = {"place": (np.nan, np.nan), "height": np.nan}
        shots = [replace(shot, **lost) if "walk" in shot.name else shot for shot in shots]
    settings = RegisterSettings(threads=1, pairs="sequences" if family == "ours" else "exhaustive")
    start = time.process_time()
    model, _, warnings = solve_and_check(shots, work, settings)
    seconds += time.process_time() - start
    names = [shot.name for shot in shots]
    found, poses = Poses.of(model, names), dict.fromkeys(names)
    for index in np.flatnonzero(found.known):
        turn = Rotation.from_matrix(found.rotations[index].T).as_rotvec()
        poses[names[index]] = [*found.centres[index], *turn]
    return {"seconds": seconds, "warnings": warnings, "poses": poses}


def score(variant, result, conditions, truth, extent):
    poses = {name: pose for name, pose in result["poses"].items() if pose}
    found, true = np.array(list(poses.values())), np.array(truth.loc[list(poses)])
    move, _ = robust_similarity(found[:, :3], true[:, :3])
    turns = Rotation.from_quat(move.rotation.quat) * Rotation.from_rotvec(found[:, 3:])
    errors = {
        "error": np.linalg.norm(move * found[:, :3] - true[:, :3], axis=1),
        "degrees": np.degrees((turns.inv() * Rotation.from_rotvec(true[:, 3:])).magnitude()),
    }
    table = conditions.loc[list(result["poses"])].join(pd.DataFrame(errors, list(poses)))
    if variant == "fixes":
        table["degrees"] = np.nan
    day, route = table["time_of_day"] == "day", table["sequence"].str.partition("_")[2]
    groups = {
        "day, all": day,
        "day, hall walk": day & (route == "walk_hall"),
        "day, library walk": day & (route == "walk_library"),
        "day, drone": day & ~route.str.startswith("walk"),
        "night": ~day,
    }
    for group, chosen in groups.items():
        error, degrees = table["error"][chosen], table["degrees"][chosen]
        yield {
            "variant": variant,
            "images": group,
            "of": len(error),
            "registered": error.count(),
            "correct": (error <= CORRECT_SHARE * extent).sum(),
            "p90_m": round(error.quantile(0.9), 2),
            "p90_deg": round(degrees.quantile(0.9), 1),
            "over_10_deg": (degrees > 10).sum(),
            "cpu_s": round(result["seconds"]),
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("variants", nargs="*", default=VARIANTS, help=", ".join(VARIANTS))
    parser.add_argument("--seed", type=int, default=4, help="register was tuned on 1, 2, 3 and 6")
    arguments = parser.parse_args()
    if unknown := set(arguments.variants) - set(VARIANTS):
        parser.error(f"no such variant: {', '.join(unknown)}")
    folder = arguments.folder / f"seed{arguments.seed}"
    if not (campus := folder / "campus").exists():
        render_campus(campus, arguments.seed)
    found = survey(campus)
    shots, truth = shots_of(found), pd.read_csv(campus / "truth.csv", index_col="image")
    extent = np.linalg.norm(np.ptp(truth[[*"xyz"]], axis=0))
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
