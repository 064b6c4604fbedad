-- One number ranks by temperature, which has one decimal, and then by earliness in the window.
SELECT dspl, arg_max(time, rank) AS time, max(temp) AS temp, arg_max(hmdt, rank) AS hmdt
FROM (
    SELECT *, window_end_ms(time, 30000) AS end_ms, temp * 1e6 + (end_ms - epoch_ms(time)) AS rank
    FROM sensors
)
GROUP BY dspl, end_ms
