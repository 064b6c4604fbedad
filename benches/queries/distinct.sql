-- How many sensors saw each humidity in each 30 seconds.
SELECT hmdt, System.Timestamp() AS window_end, COUNT(DISTINCT dspl) AS sensors
INTO output
FROM sensors TIMESTAMP BY time
GROUP BY hmdt, TumblingWindow(second, 30)
