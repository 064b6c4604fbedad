-- Text and date functions, on the third of the events that pass.
SELECT CONCAT(UPPER(LEFT(dspl, 3)), '-', SUBSTRING(dspl, 7, 4)) AS label,
       REPLACE(dspl, 'sensor', 's/') AS code,
       LEN(dspl) + CHARINDEX('7', dspl) AS size,
       3600 * DATEPART(hour, time) + 60 * DATEPART(minute, time) + DATEPART(second, time) AS second_of_day,
       DATEADD(minute, hmdt, time) AS due
INTO output
FROM sensors TIMESTAMP BY time
WHERE dspl LIKE '%7%'
