"""Parquet files, through DuckDB."""

import glob
from pathlib import Path
from typing import Any

import duckdb
import numpy as np

from trackkit.core.errors import InputError
from trackkit.core.files import PathLike

_OFFLINE: dict[str, Any] = {"autoinstall_known_extensions": False}


def read_columns(path: PathLike) -> dict[str, Any]:
    """By name. A missing value is NaN or None."""
    pattern = glob.escape(str(Path(path).resolve(strict=True)))
    try:
        with duckdb.connect(config=_OFFLINE) as connection:
            columns = connection.read_parquet(pattern, hive_partitioning=False).fetchnumpy()
    except (duckdb.Error, UnicodeError):
        raise InputError(f"{path} is not a Parquet file, or is damaged.") from None
    return {name: _unmasked(values) for name, values in columns.items()}


def write_columns(path: Path, columns: dict[str, Any]) -> None:
    with duckdb.connect(config=_OFFLINE) as connection:
        connection.register("rows", {name: np.ascontiguousarray(v) for name, v in columns.items()})
        connection.table("rows").write_parquet(str(path.absolute()))


def _unmasked(values: Any) -> Any:
    if values.dtype.kind == "m":
        values = values / np.timedelta64(1, "s")
    if values.dtype.kind in "biuf":
        return np.ma.filled(values.astype(np.float64), np.nan)
    return values.astype(str).tolist() if values.dtype.kind == "M" else values.tolist()
