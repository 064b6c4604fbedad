-- Each sensor's average temperature over five seconds, with a gap wherever it fell silent.
--
-- freshet run queries/average-temperature.sql --input examples/data/sensors.jsonl

SELECT System.Timestamp() AS time, dspl AS sensor, ROUND(AVG(temp), 1) AS temperature
INTO temperatures
FROM sensors TIMESTAMP BY time
GROUP BY dspl, HoppingWindow(second, 5, 1)
