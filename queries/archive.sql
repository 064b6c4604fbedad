-- Keeps every event as it came. The output's extension picks the format: try `--output all.csv`.
--
-- freshet run queries/archive.sql --input examples/data/sensors.jsonl

SELECT *
INTO archive
FROM sensors
