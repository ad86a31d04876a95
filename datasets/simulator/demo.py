"""Remakes the bundled `telemetry/` and `truth.json`: python -m appalens.datasets.simulator.demo"""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa

from . import simulate


def write_demo(folder: Path) -> None:
    (folder / "telemetry").mkdir(exist_ok=True)
    with TemporaryDirectory() as plain:
        truth = simulate(json=plain)
        for file in Path(plain).iterdir():
            packed = pa.Codec("zstd", compression_level=19).compress(file.read_bytes(), asbytes=True)
            (folder / "telemetry" / f"{file.name}.zst").write_bytes(packed)
    (folder / "truth.json").write_text(json.dumps(truth, indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    write_demo(Path(__file__).parents[1])
