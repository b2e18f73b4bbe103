"""What a column's name says that it holds."""

import re
from collections.abc import Iterable, Sequence

from trackkit.core.errors import InputError, unknown_name

# For each meaning, its spellings without case or punctuation. Of two columns, the earlier
# spelling wins: a tracker_id before an id.
_SPELLINGS = {
    "frame": "frame frameid frameno framenr framenum framenumber frameindex frameidx fid imageid "
    "frames framecount image filename",
    "frame_from_0": "framefrom0",
    "time": "time times timesec timeseconds seconds timems timestampms timestamp datetime t",
    "id": "trackid trackerid trackingid objectid objid targetid instanceid personid vehicleid tid "
    "track trackno particle identity id",
    "left": "left xmin minx xtl tlx topleftx xleft x1 l",
    "top": "top ymin miny ytl tly toplefty ytop y1",
    "right": "right xmax maxx xbr brx bottomrightx xright x2",
    "bottom": "bottom ymax maxy ybr bry bottomrighty ybottom y2",
    "width": "width w",
    "height": "height h",
    "cx": "cx xc centerx centrex xcenter xcentre centroidx xcentroid midx xmid",
    "cy": "cy yc centery centrey ycenter ycentre centroidy ycentroid midy ymid",
    "x": "x groundx xground worldx xworld posx xpos positionx xm xmetres xmeters x0",
    "y": "y groundy yground worldy yworld posy ypos positiony ym ymetres ymeters y0",
    "score": "score confidence conf confidencescore confscore probability prob scores flag mark",
    "class": "classid categoryid labelid clsid classidx classindex class cls category label type "
    "objecttype objectclass objectcategory classes",
    "class_name": "classname categoryname labelname clsname name",
    "speed": "speed vx",
}
MEANINGS = tuple(_SPELLINGS)
_RANKED = {
    spelling: (meaning, rank)
    for meaning, spellings in _SPELLINGS.items()
    for rank, spelling in enumerate(spellings.split())
}
_PREFIX = re.compile(r"^(bbox|bb|boundingbox|box|detection|det|object|obj|pred)")
_UNIT = re.compile(r"(?<![a-z])(cm|mm|ft|px|pixels?|ms|%)(?![a-z])")
_VIDEO = re.compile(r"(video|sequence|clip|cam|camera)(id|name)?")
ANGLES = "angle", "angle_deg"  # of rotated boxes
SKIPPED = ("", "-", "_")  # in a list of columns


def _bare(name: str) -> str:
    name = re.sub(r"[(\[].*?[)\]]", "", name.lower())
    name = re.sub(r"[\W_]", "", _UNIT.sub("", name)) or name.strip()
    return name if name in _RANKED else _PREFIX.sub("", name)


def unit_of(name: str) -> str | None:
    found = _UNIT.search(name.lower())
    return found[0] if found else "ms" if _bare(name).endswith(("timems", "stampms")) else None


def names_videos(name: str) -> bool:
    return bool(_VIDEO.fullmatch(_bare(name)))


def known_names(names: Iterable[str]) -> int:
    bare = set(map(_bare, names))
    return len(bare & _RANKED.keys()) + sum(
        axis_of(name) is not None for name in bare - _RANKED.keys()
    )


def meanings_of(path: object, header: Sequence[str]) -> dict[str, int]:
    """The column that holds each meaning."""
    names = list(map(_bare, header))
    if {"x0", "y0", "x1", "y1"} <= set(names):
        corners = {"x0": "left", "y0": "top", "x1": "right", "y1": "bottom"}
        names = [corners.get(name, name) for name in names]
    if "l" in names:
        names = [{"t": "top", "r": "right", "b": "bottom"}.get(name, name) for name in names]
    found: dict[str, int] = {}
    for _, column, name in sorted(
        (_RANKED[n][1], k, n) for k, n in enumerate(names) if n in _RANKED
    ):
        if names.count(name) > 1:
            raise InputError(f"{path}: two columns are called {header[column]!r}.")
        found.setdefault(_RANKED[name][0], column)
    return found


def given_header(columns: str | Sequence[str]) -> list[str]:
    """The names that a user gave for a file's columns, checked."""
    names = [name.strip() for name in (columns.split(",") if isinstance(columns, str) else columns)]
    for name in names:
        if name not in (*SKIPPED, *ANGLES) and _bare(name) not in _RANKED:
            raise unknown_name("column", name, [*MEANINGS[:-1], *ANGLES, "-"])
    return names


_AXIS = re.compile(
    r"(?:(pixel|pix|image|img|screen|src|p)|(ground|world|real|floor|map|gps|dst|g|w))?([xyuv])"
    r"(?:(pixel|pix|image|img|screen|src)|(ground|world|real|floor|map|dst|m|metres|meters))?\d?"
)


def axis_of(name: str) -> tuple[str, int] | None:
    """Of a point's coordinate: "x" or "y", and -1 if it is in pixels, 1 on the ground, else 0."""
    found = _AXIS.fullmatch(_bare(name))
    if not found:
        return None
    unit = unit_of(name) or ("m" if re.search(r"[(\[]m\w*[)\]]", name.lower()) else "")
    in_pixels = found[1] or found[4] or found[3] in "uv" or unit.startswith("p")
    on_ground = found[2] or found[5] or unit
    return "x" if found[3] in "xu" else "y", -1 if in_pixels else 1 if on_ground else 0
