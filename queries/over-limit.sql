-- A reference lookup: readings above the limit that the register of devices sets for their room.
-- CSV fields are text, so the limit is cast.
--
-- freshet run queries/over-limit.sql --input examples/data/sensors.jsonl --reference devices=examples/data/devices.csv

SELECT reading.time, device.room, reading.temp, CAST(device.max_temp AS float) AS max_temp
INTO over_limit
FROM sensors reading TIMESTAMP BY time
JOIN devices device ON device.dspl = reading.dspl
WHERE reading.temp > CAST(device.max_temp AS float)
