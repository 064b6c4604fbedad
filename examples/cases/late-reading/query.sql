SELECT System.Timestamp() AS window_end, SUM(litres) AS litres
INTO totals
FROM meters TIMESTAMP BY time
GROUP BY TumblingWindow(second, 10)
