"""Find people and vehicles, blur them, and mask them out of training and scoring."""

import cv2
import numpy as np
from PIL import Image

from mappearance.capture.extras import Network
from mappearance.errors import UserError

TRANSIENT = {"person", "bicycle", "car", "motorcycle", "bus", "truck"}
MIN_SCORE = 0.5
"""Lower than is usual for DETR: a face left sharp costs more than a blurred bush."""
SHORT_SIDE, MAX_LONG_SIDE = 800, 1333
"""The size at which DETR was trained; small pictures are enlarged, or it misses distant people."""
MARGIN = 0.08
CELLS = 5
"""What is left of a box: this many patches of colour along its longer side."""


class Detector:
    def __init__(self, model: str) -> None:
        self.network = Network("AutoModelForObjectDetection", model, "--detector")
        labels = self.network.model.config.id2label
        self.classes = [index for index, label in labels.items() if label in TRANSIENT]
        if not self.classes:
            raise UserError(f"{model} knows no people or vehicles. Give a DETR trained on COCO.")

    def boxes(self, pixels: np.ndarray) -> np.ndarray:
        """N×4: centre x, centre y, width and height, as shares of the picture's size."""
        size = np.array(pixels.shape[1::-1])
        scale = min(SHORT_SIDE / size.min(), MAX_LONG_SIDE / size.max())
        resized = Image.fromarray(pixels).resize(np.ceil(size * scale).astype(int).tolist())
        found = self.network(np.asarray(resized)[None])
        # Summed, as doubt between car and truck is no doubt that it should go.
        score = found.logits[0].softmax(-1)[:, self.classes].sum(-1)
        return found.pred_boxes[0][score > MIN_SCORE].cpu().numpy()


def hide(pixels: np.ndarray, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The picture with the boxes blurred, and a mask that is False on them."""
    size = np.array(pixels.shape[1::-1])
    hidden, mask = pixels.copy(), np.ones(pixels.shape[:2], dtype=bool)
    for box in boxes:
        centre, half = box[:2] * size, box[2:] * size * (0.5 + MARGIN) + 2
        corners = np.clip([np.floor(centre - half), np.ceil(centre + half)], 0, size).astype(int)
        (left, top), (right, bottom) = corners
        extent = corners[1] - corners[0]
        # Shrinking throws the detail away, whereas a Gaussian blur can be partly undone.
        cells = np.ceil(CELLS * extent / extent.max()).astype(int)
        patch = cv2.resize(hidden[top:bottom, left:right], cells, interpolation=cv2.INTER_AREA)
        hidden[top:bottom, left:right] = cv2.resize(patch, extent)
        mask[top:bottom, left:right] = False
    return hidden, mask
