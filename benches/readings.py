"""Seeded sensor readings, with times in epoch milliseconds, and the table of their sites."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

START_MS = 1_767_225_600_000  # 2026-01-01T00:00:00Z
SEED = 1
SLAB_EVENTS = 500_000
DAY_MS = 86_400_000
SITES = 100
SILENCE_SHARE = 0.03
SILENCE_MIN_MS = 5_000
SILENCE_MEAN_MS = 12_000
# Engines disagree on whether a gap of exactly the session timeout, or exactly
# the LAG limit, is inside or outside. No gap has these lengths.
AMBIGUOUS_GAPS_MS = (3_000, 60_000)


@dataclass(frozen=True)
class Spec:
    """Everything that determines the data."""

    events: int
    sensors: int = 10_000
    rate: int = 10_000  # events in a second of event time

    @property
    def mean_gap_ms(self) -> float:
        return 1000 * self.sensors / self.rate


def draw_gaps(rng: np.random.Generator, count: int, mean_ms: float) -> NDArray[np.int64]:
    """Gaps between one sensor's reports: at least 1 ms, now and then a long silence."""
    share = min(SILENCE_SHARE, 0.5 * mean_ms / SILENCE_MEAN_MS)
    usual_ms = (mean_ms - share * SILENCE_MEAN_MS) / (1 - share)
    gaps = rng.geometric(1 / usual_ms, count)
    silent = rng.random(count) < share
    extra = rng.geometric(1 / (SILENCE_MEAN_MS - SILENCE_MIN_MS), int(silent.sum()))
    gaps[silent] = SILENCE_MIN_MS + extra
    gaps[np.isin(gaps, AMBIGUOUS_GAPS_MS)] += 1
    return gaps


def in_order(spec: Spec) -> Iterator[pl.DataFrame]:
    """The readings in time order, a bounded number at a time."""
    rng = np.random.default_rng([SEED, 0])
    baseline = rng.uniform(68, 98, spec.sensors)
    due = draw_gaps(rng, spec.sensors, spec.mean_gap_ms)
    end_ms, left = 0, spec.events
    while left > 0:
        end_ms += max(1, 1000 * SLAB_EVENTS // spec.rate)
        times, ids = [], []
        while (ready := np.flatnonzero(due < end_ms)).size:
            times.append(due[ready])
            ids.append(ready)
            due[ready] += draw_gaps(rng, ready.size, spec.mean_gap_ms)
        if not times:
            continue
        time, sensor = np.concatenate(times), np.concatenate(ids)
        order = np.argsort(time, kind="stable")
        slab = _readings(rng, time[order], sensor[order], baseline).head(left)
        left -= slab.height
        yield slab


def disordered(spec: Spec) -> Iterator[pl.DataFrame]:
    """Each reading is delayed by up to a minute."""
    readings = pl.concat(in_order(spec))
    delay = np.random.default_rng([SEED, 2]).integers(0, 60_000, readings.height)
    yield from readings.sort(pl.col("time") + pl.Series(delay)).iter_slices(SLAB_EVENTS)


def skewed(spec: Spec) -> Iterator[pl.DataFrame]:
    """Sensor 0 reports in nine milliseconds out of ten, and one of the others in the tenth."""
    rng = np.random.default_rng([SEED, 3])
    time = np.arange(spec.events)
    # Taking turns, with a period that is no ambiguous gap.
    sensor = np.where(time % 10 == 0, 1 + time // 10 % (spec.sensors - 1), 0)
    baseline = rng.uniform(68, 98, spec.sensors)
    baseline[0] = 99.8  # now and then its ten-second average passes 100
    yield from _readings(rng, time, sensor, baseline).iter_slices(SLAB_EVENTS)


def over_two_days(spec: Spec) -> Iterator[pl.DataFrame]:
    """However many readings there are, they fill the same windows."""
    rng = np.random.default_rng([SEED, 4])
    turn = np.arange(spec.events)
    baseline = rng.uniform(68, 98, spec.sensors)
    readings = _readings(rng, turn * 2 * DAY_MS // spec.events, turn % spec.sensors, baseline)
    yield from readings.iter_slices(SLAB_EVENTS)


def _readings(
    rng: np.random.Generator,
    time: NDArray[np.int64],
    sensor: NDArray[np.int64],
    baseline: NDArray[np.float64],
) -> pl.DataFrame:
    return pl.DataFrame(
        {
            "time": START_MS + time,
            "dspl": "sensor" + pl.Series(sensor).cast(pl.String),
            "temp": np.round(baseline[sensor] + rng.normal(0, 10, time.size), 1),
            "hmdt": rng.integers(10, 91, time.size),
        }
    )


def sites(spec: Spec) -> pl.DataFrame:
    rng = np.random.default_rng([SEED, 1])
    return pl.DataFrame(
        {
            "dspl": [f"sensor{n}" for n in range(spec.sensors)],
            "site": [f"site{n}" for n in rng.integers(0, SITES, spec.sensors)],
            "threshold": rng.integers(70, 101, spec.sensors),
        }
    )
