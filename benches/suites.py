"""What is measured, on which data, and the goal for each."""

from dataclasses import dataclass, field

import workloads
from workloads import Workload

ONE_WORKER = "freshet-1"
SHAPES = ["nested", "varied", "pretty", "csv", "gzip", "keys", "skew", "disorder"]


@dataclass(frozen=True)
class Case:
    suite: str
    workload: Workload
    data: str
    events: int
    # The rivals, and how many times as fast as each freshet should be.
    goals: dict[str, float] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return f"{self.suite}/{self.workload.name.removeprefix('nexmark/')}"


_STANDARD_GOALS = {"duckdb": 3, "chdb": 3, "polars": 3, "pathway": 3, "flink": 20, ONE_WORKER: 1.7}

CASES = [
    *(Case("standard", w, "plain", 10_000_000, _STANDARD_GOALS) for w in workloads.STANDARD),
    *(
        Case(
            shape,
            w,
            shape,
            500_000 if shape == "nested" else 2_000_000,
            {"duckdb": 1 if shape == "gzip" else 1.5},
        )
        for shape in SHAPES
        for w in workloads.STANDARD
    ),
    *(
        Case("operators", w, "batched" if w.name == "apply" else "plain", 2_000_000, {"duckdb": 2})
        for w in workloads.OPERATORS
    ),
    *(
        Case("nexmark", w, "nexmark", 2_000_000, {"duckdb": 2, "flink": 10})
        for w in workloads.NEXMARK
    ),
    *(Case("hops", w, "days", 10_000_000) for w in workloads.HOPS),
]
