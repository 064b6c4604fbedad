-- Each sensor's median and upper quartile in each 30 seconds.
SELECT dspl, System.Timestamp() AS window_end,
       PERCENTILE_CONT(0.5) OVER (ORDER BY temp) AS middle,
       PERCENTILE_DISC(0.75) OVER (ORDER BY temp) AS upper
INTO output
FROM sensors TIMESTAMP BY time
GROUP BY dspl, TumblingWindow(second, 30)
