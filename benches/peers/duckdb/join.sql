-- Five-second buckets in the key spare the join most pairs that are too far apart.
WITH readings AS MATERIALIZED (
    SELECT dspl, epoch_ms(time) AS ms, temp FROM sensors
), hot AS (
    SELECT *, ms // 5000 + unnest([0, 1]) AS bucket FROM readings WHERE temp > 100
)
SELECT a.dspl, epoch_ms(a.ms) AS hot_at, epoch_ms(b.ms) AS cool_at, a.temp - b.temp AS fall
FROM readings b JOIN hot a ON b.dspl = a.dspl AND b.ms // 5000 = a.bucket
WHERE b.ms - a.ms BETWEEN 1 AND 5000 AND a.temp - b.temp > 20.05
