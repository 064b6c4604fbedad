"""The sets of data, each made once and kept."""

import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import layouts
import readings
from layouts import Layout, Slabs
from readings import Spec


@dataclass(frozen=True)
class Sensors:
    layout: Layout = layouts.LINES
    draw: Callable[[Spec], Slabs] = readings.in_order
    sensors: int = Spec.sensors
    rate: int = Spec.rate

    def write(self, events: int, folder: Path) -> None:
        spec = Spec(events, self.sensors, self.rate)
        self.layout.write(self.draw(spec), folder / f"events{self.layout.suffix}")
        readings.sites(spec).write_csv(folder / "sites.csv")


SENSORS = {
    "plain": Sensors(),
    "nested": Sensors(layouts.NESTED),
    "varied": Sensors(layouts.VARIED),
    "pretty": Sensors(layouts.PRETTY_ARRAY),
    "csv": Sensors(layouts.CSV),
    "gzip": Sensors(layouts.GZIP),
    # Two million readings come from a million of these.
    "keys": Sensors(sensors=1_250_000, rate=50_000),
    "skew": Sensors(draw=readings.skewed, sensors=1000),
    "disorder": Sensors(draw=readings.disordered),
    "batched": Sensors(layouts.BATCHED),
    "days": Sensors(draw=readings.over_two_days, sensors=4),
}


def cached(name: str, events: int, work: Path, freshet: Path) -> Path:
    """The folder with this data's `events.*` and, for sensors, `sites.csv`. Made if absent."""
    folder = work / "data" / f"{name}-{events}"
    if not folder.exists():
        partial = folder.with_suffix(".partial")
        partial.mkdir(parents=True, exist_ok=True)
        if name in SENSORS:
            SENSORS[name].write(events, partial)
        else:
            options = [f"--count={events}", f"--output={partial / 'events.jsonl'}"]
            subprocess.run([freshet, "generate", name, *options], check=True)
        partial.rename(folder)
    return folder
