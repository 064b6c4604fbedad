-- One sensor's readings.
--
-- freshet run queries/one-sensor.sql --input examples/data/sensors.jsonl

SELECT time, temp AS temperature, hmdt AS humidity
INTO readings
FROM sensors
WHERE dspl = 'sensor2'
