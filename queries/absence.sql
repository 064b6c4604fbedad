-- Sensors that fell silent: readings that no other from the same sensor followed within 5 seconds.
-- The end of a file is a silence too, so each sensor's last reading is among them.
--
-- freshet run queries/absence.sql --input examples/data/sensors.jsonl

SELECT reading.dspl AS sensor, reading.time AS last_seen, System.Timestamp() AS noticed
INTO silent
FROM sensors reading TIMESTAMP BY time
LEFT OUTER JOIN sensors later TIMESTAMP BY time
  ON later.dspl = reading.dspl AND DATEDIFF(millisecond, reading, later) BETWEEN 1 AND 5000
WHERE later.dspl IS NULL
