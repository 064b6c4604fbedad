FROM (
    SELECT time, dspl, unnest(probes, recursive := true)
    FROM events({time: 'VARCHAR', dspl: 'VARCHAR', probes: 'STRUCT(probe VARCHAR, value DOUBLE)[]'})
)
WHERE value > 100
