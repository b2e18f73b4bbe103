"""MVTrackTrans (Zhang et al.): a transformer that tracks people from several views."""

from trackkit.core.errors import import_extra

for _module in ("torch", "timm", "safetensors", "accelerate"):
    import_extra(_module, extra="mvtrack")

from trackkit.mvtrack.settings import PRESETS, Settings  # noqa: E402
from trackkit.mvtrack.tracker import MultiViewTracker  # noqa: E402
from trackkit.mvtrack.tracking import track  # noqa: E402
from trackkit.mvtrack.training import train  # noqa: E402

__all__ = ["PRESETS", "MultiViewTracker", "Settings", "track", "train"]
