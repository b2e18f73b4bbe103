from .cameras import read_camera as read_camera
from .cameras import read_lens as read_lens
from .converting import convert as convert
from .layouts import read_dataset as read_dataset
from .motchallenge import read_warps as read_warps
from .reading import Paths as Paths  # type: ignore[attr-defined]
from .reading import Trajectories as Trajectories  # type: ignore[attr-defined]
from .reading import read_detections as read_detections
from .reading import read_paths as read_paths
from .reading import read_tracks as read_tracks
from .sequence import SequenceFolder as SequenceFolder
from .sources import Source as Source
from .sources import open_source as open_source
from .video import VideoWriter as VideoWriter
from .writers import TrackWriter as TrackWriter
