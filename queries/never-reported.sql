-- Registered devices that sent nothing all day. A self-join cannot find them, as they have no
-- event to start from; so at the end of each day with any traffic, the whole register is called.
--
-- freshet run queries/never-reported.sql --input examples/data/sensors.jsonl --reference devices=examples/data/devices.csv

WITH days AS (
    SELECT COUNT(*) AS readings
    FROM sensors TIMESTAMP BY time
    GROUP BY TumblingWindow(day, 1)
),
called AS (
    SELECT devices.dspl, devices.room
    FROM days
    JOIN devices ON 1 = 1
),
heard AS (
    SELECT dspl, COUNT(*) AS readings
    FROM sensors TIMESTAMP BY time
    GROUP BY dspl, TumblingWindow(day, 1)
)
SELECT called.dspl AS sensor, called.room, System.Timestamp() AS day_end
INTO never_reported
FROM called
LEFT OUTER JOIN heard ON heard.dspl = called.dspl AND DATEDIFF(second, called, heard) = 0
WHERE heard.dspl IS NULL
