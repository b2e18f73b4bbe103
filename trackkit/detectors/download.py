"""The default detector's weights, fetched once from their publisher."""

import os
import sys
from pathlib import Path

import platformdirs

from trackkit.core.errors import InputError, MissingExtraError, import_extra

# YOLOX-S, trained on COCO. Megvii publishes it under the Apache 2.0 licence.
PUBLISHER = "https://github.com/Megvii-BaseDetection/YOLOX/releases/download/0.1.1rc0"
NAME = "yolox_s.onnx"
SHA256 = "c5c2d13e59ae883e6af3b45daea64af4833a4951c92d116ec270d9ddbe998063"
TIMEOUT = 20  # seconds
_OTHER_WAYS = (
    "Pass a model of your own with --detector NAME --weights FILE, "
    "or use --detector motion for a fixed camera."
)


def default_weights() -> Path:
    """The file in the user's cache. TRACKKIT_MIRROR names a URL to fetch it from instead."""
    try:
        import_extra("onnxruntime", extra="onnx")
        pooch = import_extra("pooch", extra="onnx")
    except MissingExtraError as error:
        raise MissingExtraError(f"{error} Or use --detector motion for a fixed camera.") from None
    folder = platformdirs.user_cache_path("trackkit") / "models"
    url = f"{os.environ.get('TRACKKIT_MIRROR', PUBLISHER).rstrip('/')}/{NAME}"
    downloader = pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), timeout=TIMEOUT)

    def download(*arguments: object) -> None:
        print(f"Fetching the default detector, YOLOX-S (36 MB), into {folder}", file=sys.stderr)
        downloader(*arguments)

    pooch.get_logger().setLevel("WARNING")  # it would print a mirror's password
    try:
        return Path(pooch.retrieve(url, f"sha256:{SHA256}", NAME, folder, downloader=download))
    except OSError as error:
        cause = error.strerror or type(error).__name__
    except ValueError:
        cause = "the file's checksum is wrong"
    raise InputError(f"Could not fetch {url} ({cause}). {_OTHER_WAYS}")
