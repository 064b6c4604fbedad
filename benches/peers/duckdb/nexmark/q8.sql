WITH wanted AS MATERIALIZED (
    SELECT person.id, person.name, auction.seller, window_end_ms(time::TIMESTAMP, 10000) AS end_ms
    FROM events({time: 'VARCHAR', person: 'STRUCT(id BIGINT, name VARCHAR)',
                 auction: 'STRUCT(seller BIGINT)'})
    WHERE person IS NOT NULL OR auction IS NOT NULL
)
SELECT DISTINCT p.id, p.name, epoch_ms(p.end_ms) AS window_end
FROM wanted p SEMI JOIN wanted a ON a.seller = p.id AND a.end_ms = p.end_ms
