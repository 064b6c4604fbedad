-- Sensors whose average temperature over 30 seconds is above 100.
--
-- freshet run queries/too-hot.sql --input examples/data/sensors.jsonl

SELECT dspl AS sensor, System.Timestamp() AS window_end, AVG(temp) AS average
INTO too_hot
FROM sensors TIMESTAMP BY time
GROUP BY dspl, TumblingWindow(second, 30)
HAVING AVG(temp) > 100
