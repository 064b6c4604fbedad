-- Nexmark 3: who sells in category 10 from three states, within a minute of registering.

WITH people AS (
    SELECT person.id, person.name, person.city, person.state
    FROM nexmark TIMESTAMP BY time
    WHERE kind = 'person' AND person.state IN ('OR', 'ID', 'CA')
), auctions AS (
    SELECT auction.id, auction.seller
    FROM nexmark TIMESTAMP BY time
    WHERE kind = 'auction' AND auction.category = 10
)
SELECT p.name, p.city, p.state, a.id AS auction
FROM people p
JOIN auctions a ON a.seller = p.id AND DATEDIFF(second, p, a) BETWEEN 0 AND 60
