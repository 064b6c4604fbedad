"""The ways in which readings are laid out in a file."""

import gzip
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from readings import SEED

Slabs = Iterable[pl.DataFrame]


@dataclass(frozen=True)
class Layout:
    suffix: str
    encode: Callable[[Slabs], Iterator[str]]

    def write(self, slabs: Slabs, path: Path) -> None:
        time = pl.col("time").cast(pl.Datetime("ms")).dt.strftime("%Y-%m-%dT%H:%M:%S%.3fZ")
        is_gzip = self.suffix.endswith(".gz")
        with gzip.open(path, "wb", compresslevel=6) if is_gzip else path.open("wb") as file:
            for text in self.encode(slab.with_columns(time) for slab in slabs):
                file.write(text.encode())


def _lines(slabs: Slabs) -> Iterator[str]:
    return (slab.write_ndjson() for slab in slabs)


def _csv(slabs: Slabs) -> Iterator[str]:
    return (slab.write_csv(include_header=index == 0) for index, slab in enumerate(slabs))


def _pretty_array(slabs: Slabs) -> Iterator[str]:
    members = pl.concat_str(_members(pl.lit(" ")), separator=",\n    ")
    for index, slab in enumerate(slabs):
        yield ",\n" if index else "[\n"
        yield slab.select(("  {\n    " + members + "\n  }").str.join(",\n")).item()
    yield "\n]\n"


def _varied(slabs: Slabs) -> Iterator[str]:
    """Each line has its own order of keys, its own optional fields, and spaces or none."""
    rng = np.random.default_rng([SEED, 5])
    optional = [
        r'"note":"door \"B\" open\nsee C:\\logs"',
        r'"place":"caf\u00e9 \/ K\u00f6ln"',
        '"battery":87',
        '"tags":["roof","north"]',
        '"fault":null',
    ]
    for slab in slabs:
        draws = iter(map(pl.Series, rng.random((len(optional) + 2, slab.height))))
        space = pl.when(next(draws) < 0.5).then(pl.lit(" ")).otherwise(pl.lit(""))
        dspl = pl.col("dspl")
        escaped = pl.when(next(draws) < 0.05).then(r"\u0073" + dspl.str.slice(1)).otherwise(dspl)
        extras = [pl.when(next(draws) < 0.3).then(pl.lit(member)) for member in optional]
        members = [*_members(space), *extras]
        order = pl.Series(rng.random((slab.height, len(members))).argsort()).arr.to_list()
        shuffled = pl.concat_list(members).list.gather(order).list.join("," + space)
        line = "{" + space + shuffled + space + "}\n"
        yield slab.with_columns(dspl=escaped).select(line.str.join()).item()


def _members(space: pl.Expr) -> list[pl.Expr]:
    texts = [pl.format('"{}":{}"{}"', pl.lit(name), space, name) for name in ("time", "dspl")]
    return texts + [pl.format('"{}":{}{}', pl.lit(name), space, name) for name in ("temp", "hmdt")]


def _nested(slabs: Slabs) -> Iterator[str]:
    """About 1 KB in 40 fields, with those of the reading spread among the rest."""
    rng = np.random.default_rng([SEED, 6])

    def record(size: int, texts: str, numbers: str) -> pl.Expr:
        def draw() -> pl.Expr:
            return pl.lit(pl.Series(rng.integers(0, 10 ** rng.integers(2, 16, size))))

        return pl.struct(
            *(pl.format(f"{name}-{{}}", draw()).alias(name) for name in texts.split()),
            *(((draw() % 10**7) / 100).alias(name) for name in numbers.split()),
        )

    for slab in slabs:
        n = slab.height
        yield slab.select(
            record(n, "id correlation schema source", "sequence").alias("header"),
            "time",
            pl.struct(
                record(n, "maker model serial firmware", "revision uptime").alias("hardware"),
                record(n, "country city building room", "latitude longitude").alias("place"),
            ).alias("device"),
            "dspl",
            record(n, "mode", "voltage current power frequency pressure flow").alias("metrics"),
            "temp",
            pl.concat_list(record(n, "check outcome", "elapsed") for _ in range(3)).alias("checks"),
            "hmdt",
            record(n, "gateway", "signal retries").alias("link"),
        ).write_ndjson()


def _batched(slabs: Slabs) -> Iterator[str]:
    """Each reading also has an array of what four probes measured."""
    temp = pl.col("temp")
    probes = pl.concat_list(
        pl.struct(probe=pl.lit(name), value=(temp + 2.5 * index - 5).round(1))
        for index, name in enumerate(["inlet", "core", "casing", "outlet"])
    )
    return _lines(slab.with_columns(probes=probes) for slab in slabs)


LINES = Layout(".jsonl", _lines)
GZIP = Layout(".jsonl.gz", _lines)
CSV = Layout(".csv", _csv)
PRETTY_ARRAY = Layout(".json", _pretty_array)
VARIED = Layout(".jsonl", _varied)
NESTED = Layout(".jsonl", _nested)
BATCHED = Layout(".jsonl", _batched)
