SELECT concat(upper(left(dspl, 3)), '-', substring(dspl, 7, 4)) AS label,
       replace(dspl, 'sensor', 's/') AS code,
       length(dspl) + strpos(dspl, '7') AS size,
       3600 * hour(time) + 60 * minute(time) + second(time) AS second_of_day,
       time + to_minutes(hmdt) AS due
FROM sensors
WHERE dspl LIKE '%7%'
