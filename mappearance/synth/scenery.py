"""Everything that stands on the site in one season."""

from dataclasses import dataclass

import numpy as np

from mappearance.synth.buildings import construct
from mappearance.synth.furniture import furniture
from mappearance.synth.ground import ground
from mappearance.synth.shapes import Panel, Triangles
from mappearance.synth.site import Site
from mappearance.synth.trees import vegetation


@dataclass(frozen=True)
class Scenery:
    panels: list[Panel]
    solids: Triangles
    windows: np.ndarray  # (windows, triangles, 3, 3)


def build_scenery(site: Site, season: str) -> Scenery:
    snowy = season == "winter"
    shells = [construct(building, site.seed, snowy) for building in site.buildings]
    fittings = Triangles.join([furniture(site), *(part for shell in shells for part in shell.trim)])
    return Scenery(
        [*ground(site, season), *(panel for shell in shells for panel in shell.panels)],
        Triangles.join([vegetation(site, season), fittings.under_snow() if snowy else fittings]),
        np.array([window for shell in shells for window in shell.windows]),
    )
