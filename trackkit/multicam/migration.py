"""Version 1 checkpoints of a rig, which held settings in place of a recipe."""

from typing import Any

import numpy as np

from trackkit.core import columns as c
from trackkit.core.errors import InputError
from trackkit.core.part import called
from trackkit.engine.checkpoint import Checkpoint
from trackkit.motion import velocity
from trackkit.motion.kalman import GROUND_FILTER
from trackkit.multicam import gallery
from trackkit.multicam.appearance import MOMENTS, ViewAppearance
from trackkit.multicam.existence import Existence
from trackkit.multicam.projection import VIEW_ERRORS
from trackkit.multicam.recipe import across_cameras
from trackkit.multicam.scores import ViewScores
from trackkit.multicam.visibility import DETECTION_RATES

_COLUMNS = {name: f"_{name}" for name in ("first_xy", "last_xy", "age", "last_camera")}
_COLUMNS |= {"has_walked": "_has_moved", "is_overdue": "_is_missed", "evidence": "existence"}
_COLUMNS |= {"filter": GROUND_FILTER, "_looks": gallery.VIEW_GALLERY}
_MEMORY = {"errors": VIEW_ERRORS, "rates": DETECTION_RATES, "looks": MOMENTS}
_MEMORY |= {"look_odds": gallery.ODDS_LINES}


def migrate_from_1(stored: Checkpoint) -> None:
    settings = dict(stored.header.recipe)
    rig: dict[str, Any] = {
        key: settings.pop(key) for key in ("type", "names", "cameras", "area") if key in settings
    }
    recipe = called(across_cameras, settings)
    # It took scores as they came, and gave an ID at any odds above 0.
    parts = (part for part in recipe.components if not isinstance(part, ViewScores))
    recipe = recipe.replace(
        components=[Existence() if isinstance(p, Existence) else p for p in parts]
    )
    stored.header.rig, stored.header.recipe = rig, recipe.to_dict()
    columns = stored.columns = {_COLUMNS.get(k, k): v for k, v in stored.columns.items()}
    memory = stored.memory = {_MEMORY.get(k, k): v for k, v in stored.memory.items()}
    try:
        count, has_id = len(columns["id"]), columns["id"] > 0
        columns[GROUND_FILTER] = columns[GROUND_FILTER][:, None]
        columns[GROUND_FILTER][columns["status"] == c.LOST] = np.nan
        columns["status"] = np.where(has_id, columns["status"], c.TENTATIVE)
        columns["is_doubtful"] = 1.0 * (columns["existence"] <= 0)
        columns["extra_seconds"] = has_id * float(settings["handover_seconds"])
        columns |= {name: np.zeros(count) for name in ("evidence", "_support", "_row")}
        columns |= {"noise": np.ones(count), "velocity": np.full((count, 2), np.nan)}
        columns[velocity.VELOCITY_FIT] = np.zeros((count, velocity.WIDTH))
        bounds = ViewAppearance().memory()[gallery.ODDS_LINES][:, gallery.LOWEST :]
        memory[gallery.ODDS_LINES] = np.hstack([memory[gallery.ODDS_LINES], bounds])
    except (LookupError, ValueError, TypeError):
        raise InputError(f"{stored.path} is damaged: it lacks some of a rig's state.") from None
