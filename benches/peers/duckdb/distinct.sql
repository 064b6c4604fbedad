SELECT hmdt, epoch_ms(end_ms) AS window_end, count(DISTINCT dspl) AS sensors
FROM (SELECT dspl, hmdt, window_end_ms(time, 30000) AS end_ms FROM sensors)
GROUP BY hmdt, end_ms
