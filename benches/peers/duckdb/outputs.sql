-- The file is read once.
CREATE TABLE kept AS FROM sensors;

COPY (FROM kept WHERE temp > 115) TO 'hot.jsonl' (FORMAT json);
COPY (FROM kept WHERE temp < 50) TO 'cold.jsonl' (FORMAT json);
COPY (FROM kept WHERE hmdt = 10) TO 'dry.jsonl' (FORMAT json);
COPY (FROM kept WHERE hmdt = 90) TO 'damp.jsonl' (FORMAT json);
COPY (FROM kept WHERE dspl = 'sensor7') TO 'watched.jsonl' (FORMAT json);
COPY (
    SELECT dspl, epoch_ms(window_end_ms(time, 60000)) AS window_end,
           avg(temp) AS avg_temp, count(*) AS readings
    FROM kept GROUP BY ALL
) TO 'by_sensor.jsonl' (FORMAT json);
COPY (
    SELECT dspl, epoch_ms(window_end_ms(time, 30000)) AS window_end,
           avg(temp) AS avg_temp, count(*) AS readings
    FROM kept WHERE temp > 100 GROUP BY ALL
) TO 'hot_by_sensor.jsonl' (FORMAT json);
COPY (
    SELECT hmdt, epoch_ms(window_end_ms(time, 10000)) AS window_end,
           avg(temp) AS avg_temp, count(*) AS readings
    FROM kept GROUP BY ALL
) TO 'by_humidity.jsonl' (FORMAT json);
COPY (
    SELECT epoch_ms(window_end_ms(time, 1000)) AS window_end,
           avg(temp) AS avg_temp, count(*) AS readings
    FROM kept GROUP BY ALL
) TO 'by_second.jsonl' (FORMAT json);
COPY (
    SELECT epoch_ms(window_end_ms(time, 60000)) AS window_end,
           avg(temp) AS avg_temp, count(*) AS readings
    FROM kept GROUP BY ALL
) TO 'by_minute.jsonl' (FORMAT json);
