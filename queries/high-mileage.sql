-- Every minute, the number of vehicles whose average odometer reading over the last five minutes
-- is above 10,000. Grouping by System.Timestamp() gathers the rows of windows that end together.
--
-- freshet run queries/high-mileage.sql --input examples/data/vehicles.jsonl

WITH averages AS (
    SELECT vehicle, AVG(odometer) AS odometer
    FROM vehicles TIMESTAMP BY time
    GROUP BY vehicle, HoppingWindow(minute, 5, 1)
)
SELECT System.Timestamp() AS window_end, SUM(CASE WHEN odometer > 10000 THEN 1 ELSE 0 END) AS vehicles
INTO high_mileage
FROM averages
GROUP BY System.Timestamp()
