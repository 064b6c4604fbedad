-- Hot readings, paired with each much cooler one of the next 5 seconds.
SELECT a.dspl, a.time AS hot_at, b.time AS cool_at, a.temp - b.temp AS fall
INTO output
FROM sensors a TIMESTAMP BY time
JOIN sensors b TIMESTAMP BY time
  ON a.dspl = b.dspl AND DATEDIFF(millisecond, a, b) BETWEEN 1 AND 5000
WHERE a.temp > 100 AND a.temp - b.temp > 20.05
