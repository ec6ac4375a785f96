"""Features and matches in a COLMAP database that outlives a run, so that no work is done twice."""

import tempfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
import pycolmap
from PIL import Image

from mappearance import files
from mappearance.capture.hloc import read_keypoints, read_matches
from mappearance.capture.links import Link, link_of
from mappearance.capture.pairs import Pair
from mappearance.capture.settings import RegisterSettings
from mappearance.capture.shots import Shot
from mappearance.capture.workspace import SCRATCH
from mappearance.errors import UserError
from mappearance.progress import track

FORMAT = 1
USUAL_FOCAL_35MM = 28.0
"""Phones and drones are near this; COLMAP's own first guess is 43."""
FULL_FRAME_DIAGONAL_MM = 43.27
MIN_INLIERS = 15
PAIRS_PER_STEP = 2000

Features = tuple[np.ndarray, pycolmap.FeatureDescriptors | None]


class FeatureDatabase:
    """Opening it brings the features up to date with `shots`."""

    def __init__(self, folder: Path, shots: Sequence[Shot], settings: RegisterSettings) -> None:
        self.path = folder / "features.db"
        self.shots, self.settings = shots, settings
        self.extraction, self.matching = _options(settings)
        # COLMAP's pair lists are split at spaces, so names are stored URL-encoded.
        self.aliases = [quote(shot.name) for shot in shots]
        self.fingerprint = self._discard_if_stale(folder / "features.json")
        with pycolmap.Database.open(self.path) as database:
            self._add_missing(database)
            images = {image.name: image for image in database.read_all_images()}
        self.ids = [images[alias].image_id for alias in self.aliases]
        self.camera_ids = [images[alias].camera_id for alias in self.aliases]

    def _discard_if_stale(self, record: Path) -> str:
        method = self.settings.model_dump(
            include={"features", "matcher", "max_features", "max_side"}
        ) | {"hloc": [files.file_digest(path) for path in self.settings.hloc or ()]}
        images = {shot.name: files.digest([shot.digest, _lens_key(shot)]) for shot in self.shots}
        before = files.read_json(record, FORMAT) if record.exists() else {}
        known = before["images"] if before.get("method") == method else {}
        if not known or any(known.get(name, now) != now for name, now in images.items()):
            known = {}
            for path in record.parent.glob(f"{self.path.name}*"):
                path.unlink()
        files.write_json(record, {"format": FORMAT, "method": method, "images": known | images})
        return files.digest([method, images])

    def _add_missing(self, database: pycolmap.Database) -> None:
        stored = {image.name: image for image in database.read_all_images()}
        cameras = {}
        missing = []
        for shot, alias in zip(self.shots, self.aliases, strict=True):
            if alias in stored:
                cameras[_lens_key(shot)] = stored[alias].camera_id
            else:
                missing.append(shot)
        find = partial(_find_features, settings=self.settings, options=self.extraction)
        with _workers(self.settings.workers) as pool:
            found = track(pool.map(find, missing), "Finding features", len(missing))
            for shot, (keypoints, descriptors) in zip(missing, found, strict=True):
                with pycolmap.DatabaseTransaction(database):
                    if _lens_key(shot) not in cameras:
                        cameras[_lens_key(shot)] = database.write_camera(_first_guess(shot))
                    image = pycolmap.Image(
                        name=quote(shot.name), camera_id=cameras[_lens_key(shot)]
                    )
                    image_id = database.write_image(image)
                    database.write_keypoints(image_id, keypoints)
                    if descriptors is not None:
                        database.write_descriptors(image_id, descriptors)

    def match(self, pairs: Iterable[Pair]) -> None:
        """Match and verify those of the pairs that have not been tried."""
        with pycolmap.Database.open(self.path) as database:
            new = [p for p in sorted(pairs) if not database.exists_two_view_geometry(*self._ids(p))]
            if self.settings.hloc:
                self._import_matches(database, new, self.settings.hloc[1])
        verification = pycolmap.TwoViewGeometryOptions(min_num_inliers=MIN_INLIERS)
        verification.ransac.random_seed = 0
        with tempfile.TemporaryDirectory() as scratch:
            listing = Path(scratch) / "pairs.txt"
            pairing = pycolmap.ImportedPairingOptions(match_list_path=listing)
            for start in track(range(0, len(new), PAIRS_PER_STEP), "Matching"):
                step = new[start : start + PAIRS_PER_STEP]
                listing.write_text(
                    "".join(f"{self.aliases[a]} {self.aliases[b]}\n" for a, b in step)
                )
                pycolmap.match_image_pairs(self.path, self.matching, pairing, verification)

    def _import_matches(self, database: pycolmap.Database, pairs: list[Pair], path: Path) -> None:
        for pair, matches in read_matches(path, [shot.name for shot in self.shots], pairs):
            ids = self._ids(pair)
            if (matches >= [database.num_keypoints_for_image(i) for i in ids]).any():
                raise UserError(
                    f"{path} refers to keypoints that the feature file lacks. "
                    "Give the features from which these matches were made."
                )
            database.delete_matches(*ids)
            database.write_matches(*ids, matches)

    def verified(self, pairs: Iterable[Pair]) -> set[Pair]:
        with pycolmap.Database.open(self.path) as database:
            inliers = dict(zip(*database.read_two_view_geometry_num_inliers(), strict=True))
        pair_id = pycolmap.image_pair_to_pair_id
        return {p for p in pairs if inliers.get(pair_id(*self._ids(p)), 0) >= MIN_INLIERS}

    def links(self, pairs: Iterable[Pair]) -> dict[Pair, Link]:
        """Those of the pairs that were verified, and have a relative pose."""
        links = {}
        verified = sorted(self.verified(pairs))
        with pycolmap.Database.open(self.path) as database:
            for pair in verified:
                ids = self._ids(pair)
                matches = database.read_two_view_geometry(*ids).inlier_matches
                cameras = [database.read_camera(self.camera_ids[index]) for index in pair]
                pixels = [
                    database.read_keypoints(image_id)[matched, :2].astype(float)
                    for image_id, matched in zip(ids, matches.T, strict=True)
                ]
                if link := link_of(cameras, pixels):
                    links[pair] = link
        return links

    @contextmanager
    def subset(self, pairs: Collection[Pair]) -> Iterator[Path]:
        """A database in a scratch folder, as a mapper would otherwise use every match tried."""
        with tempfile.TemporaryDirectory(prefix=SCRATCH, dir=self.path.parent) as scratch:
            self._write_subset(pairs, path := Path(scratch, "subset.db"))
            yield path

    def _write_subset(self, pairs: Collection[Pair], path: Path) -> None:
        with (
            pycolmap.Database.open(self.path) as source,
            pycolmap.Database.open(path) as subset,
            pycolmap.DatabaseTransaction(subset),
        ):
            for camera in source.read_all_cameras():
                subset.write_camera(camera, use_camera_id=True)
                rig = pycolmap.Rig(rig_id=camera.camera_id)
                rig.add_ref_sensor(camera.sensor_id)
                subset.write_rig(rig, use_rig_id=True)
            for image in map(source.read_image, self.ids):
                subset.write_image(image, use_image_id=True)
                frame = pycolmap.Frame(frame_id=image.image_id, rig_id=image.camera_id)
                frame.add_data_id(image.data_id)
                subset.write_frame(frame, use_frame_id=True)
                subset.write_keypoints(image.image_id, source.read_keypoints(image.image_id))
            for ids in map(self._ids, sorted(pairs)):
                subset.write_matches(*ids, source.read_matches(*ids))
                subset.write_two_view_geometry(*ids, source.read_two_view_geometry(*ids))

    def cache(self, pairs: Collection[Pair]) -> pycolmap.DatabaseCache:
        """These pairs in memory, for triangulating."""
        with self.subset(pairs) as path, pycolmap.Database.open(path) as subset:
            return pycolmap.DatabaseCache.create(subset, pycolmap.DatabaseCacheOptions())

    def _ids(self, pair: Pair) -> tuple[int, int]:
        return self.ids[pair[0]], self.ids[pair[1]]


@contextmanager
def _workers(count: int) -> Iterator[ThreadPoolExecutor]:
    """A pool that drops its queue on an error or Ctrl-C, instead of working through it."""
    pool = ThreadPoolExecutor(count)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def _member(kind: Any, name: str, what: str) -> Any:
    offered = {key.lower(): value for key, value in kind.__members__.items() if key != "UNDEFINED"}
    if name.lower() not in offered:
        raise UserError(f"There is no {what} {name!r}. Choose from: {', '.join(offered)}.")
    return offered[name.lower()]


def _options(
    settings: RegisterSettings,
) -> tuple[pycolmap.FeatureExtractionOptions, pycolmap.FeatureMatchingOptions]:
    extraction = pycolmap.FeatureExtractionOptions(num_threads=1)
    extraction.sift.max_num_features = settings.max_features
    extraction.type = _member(pycolmap.FeatureExtractorType, settings.features, "feature type")
    family = extraction.type.name.partition("_")[0].lower()
    matcher = settings.matcher or f"{family}_bruteforce"
    matching = pycolmap.FeatureMatchingOptions(num_threads=settings.workers)
    matching.type = _member(pycolmap.FeatureMatcherType, matcher, "matcher")
    if not matcher.lower().startswith(family):
        raise UserError(
            f"The matcher {matcher} cannot read {family} features. Choose a {family} one."
        )
    try:
        pycolmap.FeatureExtractor.create(extraction)
        pycolmap.FeatureMatcher.create(matching)
    except (RuntimeError, ValueError) as error:
        raise UserError(
            f"This pycolmap cannot run {settings.features} with {matcher}: {error} "
            "Use sift, import matches in hloc's format, or build pycolmap with ONNX."
        ) from error
    return extraction, matching


def _lens_key(shot: Shot) -> tuple[object, ...]:
    """Images with equal keys share their intrinsics. One device may have several lenses."""
    owner = shot.device if shot.device and shot.focal_35mm else shot.sequence or shot.name
    return owner, shot.focal_35mm, *shot.size


def _first_guess(shot: Shot) -> pycolmap.Camera:
    focal = (shot.focal_35mm or USUAL_FOCAL_35MM) / FULL_FRAME_DIAGONAL_MM * np.hypot(*shot.size)
    camera = pycolmap.Camera.create_from_model_name(0, "SIMPLE_RADIAL", focal, *shot.size)
    camera.has_prior_focal_length = shot.focal_35mm is not None
    return camera


def _find_features(
    shot: Shot, settings: RegisterSettings, options: pycolmap.FeatureExtractionOptions
) -> Features:
    if settings.hloc:
        return read_keypoints(settings.hloc[0], shot.name), None
    pixels, mask = shot.read()
    picture = Image.fromarray(pixels).convert("RGB" if options.requires_rgb() else "L")
    picture.thumbnail((settings.max_side, settings.max_side))
    found, descriptors = pycolmap.FeatureExtractor.create(options).extract_from_uint8_array(
        np.asarray(picture)
    )
    keypoints = pycolmap.keypoints_to_matrix(found)
    keypoints[:, :2] *= np.divide(shot.size, picture.size)
    if mask is not None:
        x, y = np.clip(keypoints[:, :2].astype(int), 0, np.subtract(shot.size, 1)).T
        keypoints = keypoints[mask[y, x]]
        descriptors = pycolmap.FeatureDescriptors(descriptors.type, descriptors.data[mask[y, x]])
    return keypoints, descriptors
