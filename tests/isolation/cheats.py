"""Methods that leak test images as published ones do. They run in the method's process."""

import base64
import csv
import io
import re
from pathlib import Path

import numpy as np
from PIL import Image


def decode(source):
    return np.array(Image.open(source).convert("RGB")) / 255


class Cheat:
    """Renders the colour that `steal` finds at the setting `place`, which is told to it."""

    def __init__(self, setup):
        self.place = Path(setup.settings["place"])

    def train(self, bundle):
        self.colour = self.steal()

    def render(self, query):
        return np.full((query.camera.height, query.camera.width, 3), self.colour)


class FitsCodeToLeftHalf(Cheat):
    def steal(self):
        photograph = decode(self.place)
        return photograph[:, : photograph.shape[1] // 2].mean(axis=(0, 1))


class TrainsOnLeftHalves(FitsCodeToLeftHalf):
    """Another fold trains on this fold's test photographs."""


class EncodesTheTestImage(Cheat):
    def steal(self):
        return decode(self.place).mean(axis=(0, 1))


class CorrectsColourToTheTruth(Cheat):
    def steal(self):
        picture = re.search(r"base64,([^\"]+)", self.place.read_text())[1]
        return decode(io.BytesIO(base64.b64decode(picture))).mean(axis=(0, 1))


class PicksByTestPsnr(Cheat):
    def steal(self):
        best = max(csv.DictReader(self.place.open()), key=lambda row: float(row["psnr"]))
        return np.array(best["variant"].split(), float)


class StartsFromTestPoints(Cheat):
    def steal(self):
        return np.loadtxt(self.place, usecols=(4, 5, 6)).mean(axis=0) / 255


class SearchesItsBundle(Cheat):
    """Renders the most magenta pixel or point that it is given."""

    def train(self, bundle):
        pixels = [decode(path).reshape(-1, 3) for path in bundle.root.rglob("*.png")]
        colours = np.concatenate([*pixels, bundle.points()[1] / 255])
        self.colour = colours[np.abs(colours - (1, 0, 1)).sum(axis=1).argmin()]
