-- As ../sliding.sql, but a frame of thousands of following rows is slower than a second sort.
WITH frames AS (
    SELECT dspl, ms,
           avg(temp) OVER behind AS avg_in, count(*) OVER behind AS readings_in,
           count(*) OVER ahead - 1 AS readings_out,
           (sum(temp) OVER ahead - temp) / greatest(readings_out, 1) AS avg_out
    FROM (SELECT dspl, epoch_ms(time) AS ms, temp FROM sensors)
    WINDOW behind AS (PARTITION BY dspl ORDER BY ms RANGE 9999 PRECEDING),
           ahead AS (PARTITION BY dspl ORDER BY ms DESC RANGE 10000 PRECEDING)
    QUALIFY greatest(avg_in, avg_out) > 100.00001
), changes AS (
    SELECT dspl, epoch_ms(unnest([ms, ms + 10000])) AS window_end,
           unnest([avg_in, avg_out]) AS avg_temp, unnest([readings_in, readings_out]) AS readings
    FROM frames
)
SELECT DISTINCT ON (dspl, window_end) *
FROM changes
WHERE readings >= 5 AND avg_temp > 100.00001
