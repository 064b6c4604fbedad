"""Avro, Parquet and compression, checked against pyarrow and fastavro: formats.py FRESHET."""

import datetime as dt
import decimal
import gzip
import json
import random
import subprocess
import sys
import tempfile
import unittest
import uuid
import zlib
from pathlib import Path
from typing import Any

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq

Row = dict[str, Any]

NOON = dt.datetime(2031, 3, 9, 12, 0, 0, 123456, tzinfo=dt.UTC)
ID = uuid.UUID("00112233-4455-6677-8899-aabbccddeeff")

POINT = {"type": "record", "name": "geo.Point", "fields": [{"name": "x", "type": "double"}]}
NESTED_AVRO = {
    "type": "record",
    "name": "Event",
    "fields": [
        {"name": "n", "type": "long"},
        {"name": "name", "type": ["null", "string"]},
        {"name": "at", "type": ["null", POINT]},
        {"name": "path", "type": ["null", {"type": "array", "items": ["null", "geo.Point"]}]},
        {"name": "grid", "type": {"type": "array", "items": {"type": "array", "items": "long"}}},
        {"name": "on", "type": "boolean"},
    ],
}


def nested_rows(count: int) -> list[Row]:
    dice = random.Random(count)

    def point() -> Row | None:
        return dice.choice([None, {"x": dice.uniform(-1e9, 1e9)}])

    return [
        {
            "n": n,
            "name": dice.choice([None, "", "Süd", f"pump-{n}"]),
            "at": point(),
            "path": dice.choice([None, [point() for _ in range(dice.randrange(3))]]),
            "grid": [list(range(dice.randrange(3))) for _ in range(dice.randrange(3))],
            "on": n % 3 == 0,
        }
        for n in range(count)
    ]


class Formats(unittest.TestCase):
    freshet: str

    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.messages = ""

    def query(
        self, source: str, select: str = "*", output: str = "-", status: int = 0
    ) -> list[Row]:
        (self.folder / "query.sql").write_text(f"SELECT {select} FROM s")
        command = [self.freshet, "run", "query.sql", "--input", source, "--output", output]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)
        self.messages = done.stderr
        self.assertEqual(done.returncode, status, done.stderr)
        return [json.loads(line) for line in done.stdout.splitlines()]

    def avro(self, schema: Row, rows: list[Row], codec: str = "null") -> str:
        with (self.folder / "in.avro").open("wb") as file:
            fastavro.writer(file, schema, rows, codec=codec)
        return "in.avro"

    def parquet(self, table: pa.Table, **options: object) -> str:
        pq.write_table(table, self.folder / "in.parquet", **options)
        return "in.parquet"

    def check_nested(self, source: str, rows: list[Row]) -> None:
        self.assertTrue(self.query(source) == rows)
        wanted = [{"x": (row["at"] or {}).get("x"), "NAME": row["name"]} for row in rows]
        self.assertTrue(self.query(source, "s.[at].x, NAME") == wanted)

    def test_avro_is_read_in_every_codec(self) -> None:
        rows = nested_rows(10_000)
        for codec in ["null", "deflate", "snappy", "zstandard"]:
            with self.subTest(codec):
                self.check_nested(self.avro(NESTED_AVRO, rows, codec), rows)

    def test_parquet_is_read_however_it_is_paged(self) -> None:
        rows = nested_rows(3_000)
        choices: list[Row] = [
            {"compression": "none", "use_dictionary": False},
            {"compression": "snappy", "row_group_size": 700, "data_page_size": 256},
            {"compression": "zstd", "data_page_version": "2.0", "write_page_checksum": True},
            {"compression": "gzip", "use_compliant_nested_type": False},
            {"compression": "lz4", "version": "1.0"},
        ]
        for options in choices:
            with self.subTest(options):
                self.check_nested(self.parquet(pa.Table.from_pylist(rows), **options), rows)

    def test_workers_share_a_large_row_group(self) -> None:
        numbers = range(140_000)
        table = pa.table({"n": numbers, "pair": [[n, -n] for n in numbers]})
        select = "n, GetArrayElement(pair, 1) AS minus"
        self.query(self.parquet(table), select, "out.parquet")
        expected = pa.table({"n": numbers, "minus": [-n for n in numbers]})
        self.assertTrue(pq.read_table(self.folder / "out.parquet").equals(expected))

    def test_logical_types_of_parquet(self) -> None:
        noon = "2031-03-09T12:00:00.1234560Z"
        columns = {
            "micros": (pa.array([NOON]), noon),
            "nanos": (pa.array([NOON], pa.timestamp("ns")), noon),
            "day": (pa.array([dt.date(1969, 12, 31)]), "1969-12-31T00:00:00.0000000Z"),
            "clock": (pa.array([dt.time(6, 45)]), "06:45:00.0000000"),
            "price": (pa.array([decimal.Decimal("-12.34")]), -12.34),
            "id": (pa.array([decimal.Decimal(2**62 + 1)], pa.decimal128(38, 0)), 2**62 + 1),
            "unsigned": (pa.array([2**32 - 1], pa.uint32()), 2**32 - 1),
            "half": (pa.array([-1.5], pa.float16()), -1.5),
            "nan": (pa.array([float("nan")]), None),
            "bytes": (pa.array([b"\xff\x00"]), "/wA="),
            "uuid": (pa.array([ID.bytes], pa.uuid()), str(ID)),
            "kind": (pa.array(["a"]).dictionary_encode(), "a"),
            "tags": (pa.array([[(7, "b")]], pa.map_(pa.int8(), pa.string())), {"7": "b"}),
            "nothing": (pa.array([None]), None),
        }
        table = pa.table({name: column for name, (column, _) in columns.items()})
        expected = [{name: value for name, (_, value) in columns.items()}]
        self.assertEqual(self.query(self.parquet(table)), expected)
        old = self.parquet(table, use_deprecated_int96_timestamps=True)
        self.assertEqual(self.query(old, "micros"), [{"micros": noon}])

    def test_logical_types_of_avro(self) -> None:
        price = {"type": "bytes", "logicalType": "decimal", "precision": 6, "scale": 2}
        fields = {
            "at": ({"type": "long", "logicalType": "timestamp-millis"}, NOON),
            "day": ({"type": "int", "logicalType": "date"}, NOON.date()),
            "price": (price, decimal.Decimal("-12.34")),
            "kind": ({"type": "enum", "name": "Kind", "symbols": ["A", "B"]}, "B"),
            "tags": ({"type": "map", "values": ["long", "string"]}, {"a": 1, "b": "c"}),
            "pair": ({"type": "fixed", "name": "Pair", "size": 2}, b"\xff\x00"),
            "next": (["null", "Event"], None),
        }
        described = [{"name": name, "type": kind} for name, (kind, _) in fields.items()]
        schema = {"type": "record", "name": "Event", "fields": described}
        source = self.avro(schema, [{name: value for name, (_, value) in fields.items()}])
        expected = {
            "at": "2031-03-09T12:00:00.1230000Z",
            "day": "2031-03-09T00:00:00.0000000Z",
            "price": -12.34,
            "kind": "B",
            "tags": {"a": 1, "b": "c"},
            "pair": "/wA=",
            "next": None,
        }
        self.assertEqual(self.query(source), [expected])

    def test_a_value_that_cannot_be_held_costs_its_event_alone(self) -> None:
        table = pa.table({"n": pa.array([1, 2**63, 3], pa.uint64()), "m": [4, 5, 6]})
        self.assertEqual(self.query(self.parquet(table), "n", status=3), [{"n": 1}, {"n": 3}])
        self.assertIn("in.parquet:2: an integer does not fit", self.messages)
        self.assertEqual(len(self.query("in.parquet", "m")), 3)

    def test_what_is_written_is_read_by_others(self) -> None:
        rows = nested_rows(2_000)
        (self.folder / "in.jsonl").write_text("\n".join(map(json.dumps, rows)))
        self.query("in.jsonl", output="out.parquet")
        self.assertTrue(pq.read_table(self.folder / "out.parquet").to_pylist() == rows)
        self.query("in.jsonl", output="out.avro")
        with (self.folder / "out.avro").open("rb") as file:
            self.assertTrue(list(fastavro.reader(file)) == rows)

    def test_columns_get_a_type_that_changes_no_value(self) -> None:
        lines = '{"a":1,"b":1,"c":9007199254740993,"d e":{}}\n{"a":0.5,"b":"x","c":0.5}'
        (self.folder / "in.jsonl").write_text(lines)
        select = "*, CAST('2031-03-09T12:00:00.123456Z' AS datetime) AS t"
        self.query("in.jsonl", select, "out.parquet")
        first = {"a": 1.0, "b": "1", "c": "9007199254740993", "d e": "{}", "t": NOON}
        self.assertEqual(pq.read_table(self.folder / "out.parquet").to_pylist()[0], first)
        self.query("in.jsonl", "[d e]", "out.avro")
        with (self.folder / "out.avro").open("rb") as file:
            self.assertEqual(list(fastavro.reader(file)), [{"d_e": {}}, {"d_e": None}])

    def test_no_rows_make_a_file_with_none(self) -> None:
        (self.folder / "in.jsonl").write_text("")
        for select in ["*", "a"]:
            self.query("in.jsonl", select, "out.parquet")
            self.assertEqual(pq.read_table(self.folder / "out.parquet").num_rows, 0)
            self.query("in.jsonl", select, "out.avro")
            with (self.folder / "out.avro").open("rb") as file:
                self.assertEqual(list(fastavro.reader(file)), [])
            self.assertEqual(self.query("out.parquet") + self.query("out.avro"), [])

    def test_compressed_text(self) -> None:
        text = b"a,b\n1,x\n"
        files = {
            "a.csv.deflate": zlib.compress(text, wbits=-15),
            "b.bin": zlib.compress(text),
            "c.csv.zst": pa.compress(text, "zstd", asbytes=True),
            "d.csv.gz": gzip.compress(text),
        }
        for name, packed in files.items():
            (self.folder / name).write_bytes(packed)
            self.assertEqual(self.query(name), [{"a": "1", "b": "x"}], name)
        self.query("b.bin", output="out.csv.zst")
        self.assertEqual(pa.input_stream(self.folder / "out.csv.zst").read(), text)


if __name__ == "__main__":
    Formats.freshet = str(Path(sys.argv.pop(1)).resolve())
    unittest.main()
