"""Reduce trials to figures, keep those in files, and set freshet's beside its rivals'."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import median

from engines import PRODUCT
from suites import CASES, Case
from trials import TINY_EVENTS, Result


@dataclass(frozen=True)
class Figures:
    """One engine on one case. Times are medians; memory is the highest seen."""

    case: str
    engine: str
    version: str
    events: int
    rows: int
    problem: str | None
    trials: int
    seconds: float
    startup_seconds: float
    cpu_seconds: float
    peak_mib: float

    @staticmethod
    def of(result: Result) -> Figures:
        return Figures(
            *(result.case, result.engine, result.version, result.events, result.rows),
            problem=result.problem,
            trials=len(result.runs),
            seconds=median([run.seconds for run in result.runs] or [0]),
            startup_seconds=median([run.seconds for run in result.startups] or [0]),
            cpu_seconds=median([run.cpu_seconds for run in result.runs] or [0]),
            peak_mib=max((run.peak_rss_mib for run in result.runs), default=0),
        )

    @property
    def rate(self) -> float | None:
        return None if self.problem else self.events / self.seconds

    @property
    def steady_rate(self) -> float | None:
        # Where start-up is nearly all of a run, what remains is noise.
        if self.problem or self.startup_seconds > 0.85 * self.seconds:
            return None
        return (self.events - TINY_EVENTS) / (self.seconds - self.startup_seconds)


@dataclass(frozen=True)
class Contest:
    """Freshet and its rivals on one case."""

    case: Case
    ours: Figures
    rivals: list[Figures]

    def ratio(self, rival: Figures) -> float | None:
        return _divide(self.ours.rate, rival.rate)

    def steady_ratio(self, rival: Figures) -> float | None:
        return _divide(self.ours.steady_rate, rival.steady_rate)

    def lead(self, rival: Figures) -> float | None:
        """The lesser ratio, so that a rival's slow start counts for nothing."""
        return min(filter(None, [self.ratio(rival), self.steady_ratio(rival)]), default=None)


def _divide(a: float | None, b: float | None) -> float | None:
    return a / b if a and b else None


def contests(figures: list[Figures]) -> list[Contest]:
    """Of two figures for one engine and case, the later counts."""
    latest = {(f.case, f.engine): f for f in figures}
    return [
        Contest(case, ours, [f for name in case.goals if (f := latest.get((case.name, name)))])
        for case in CASES
        if (ours := latest.get((case.name, PRODUCT)))
    ]


def save(figures: list[Figures], path: Path) -> None:
    path.write_text(json.dumps([asdict(f) for f in figures], indent=1) + "\n")


def load(path: Path) -> list[Figures]:
    return [Figures(**fields) for fields in json.loads(path.read_text())]
