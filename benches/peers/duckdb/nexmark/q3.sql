WITH wanted AS MATERIALIZED (
    SELECT time::TIMESTAMP AS time, person, auction
    FROM events({time: 'VARCHAR', auction: 'STRUCT(id BIGINT, seller BIGINT, category BIGINT)',
                 person: 'STRUCT(id BIGINT, name VARCHAR, city VARCHAR, state VARCHAR)'})
    WHERE auction.category = 10 OR person.state IN ('OR', 'ID', 'CA')
)
SELECT p.person.name, p.person.city, p.person.state, a.auction.id AS auction
FROM wanted a JOIN wanted p ON a.auction.seller = p.person.id
WHERE epoch_ms(a.time) - epoch_ms(p.time) BETWEEN 0 AND 60000
