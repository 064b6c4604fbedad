-- Trucks leaving each plant for each customer, per 10 minutes. The departure times are as .NET
-- prints them, such as `1/15/2026 12:07:53 PM`, and need no conversion.
--
-- freshet run queries/truck-departures.sql --input examples/data/trucks.csv

SELECT System.Timestamp() AS window_end, plant, customer, COUNT(*) AS trucks
INTO departures
FROM trucks TIMESTAMP BY departed
GROUP BY plant, customer, TumblingWindow(minute, 10)
