SELECT m.meter, System.Timestamp() AS hour_end, udf.pounds(SUM(m.kwh * t.pence)) AS cost
INTO bills
FROM meters m TIMESTAMP BY time
JOIN tariffs t ON t.meter = m.meter
GROUP BY m.meter, TumblingWindow(hour, 1)
