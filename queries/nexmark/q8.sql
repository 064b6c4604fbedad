-- Nexmark 8: people who registered and opened an auction in the same 10 seconds.

WITH people AS (
    SELECT person.id, person.name
    FROM nexmark TIMESTAMP BY time
    WHERE kind = 'person'
    GROUP BY person.id, person.name, TumblingWindow(second, 10)
), sellers AS (
    SELECT auction.seller
    FROM nexmark TIMESTAMP BY time
    WHERE kind = 'auction'
    GROUP BY auction.seller, TumblingWindow(second, 10)
)
SELECT p.id, p.name, System.Timestamp() AS window_end
FROM people p
JOIN sellers s ON s.seller = p.id AND DATEDIFF(second, p, s) = 0
