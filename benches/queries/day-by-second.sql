-- Every second, each sensor's last day.
SELECT dspl, System.Timestamp() AS window_end,
       AVG(temp) AS avg_temp, COUNT(*) AS readings, MAX(temp) AS max_temp
INTO output
FROM sensors TIMESTAMP BY time
GROUP BY dspl, HoppingWindow(second, 86400, 1)
