-- The probes, of four in each event, that read hot.
SELECT s.time, s.dspl, p.ArrayValue.probe, p.ArrayValue.value
INTO output
FROM sensors s TIMESTAMP BY time
CROSS APPLY GetArrayElements(s.probes) AS p
WHERE p.ArrayValue.value > 100
