CREATE TABLE `output` WITH ($sink) AS
SELECT p.name, p.city, p.state, a.id AS auction
FROM people p JOIN auctions a ON a.seller = p.id AND a.ts BETWEEN p.ts AND p.ts + INTERVAL '1' MINUTE
WHERE a.category = 10 AND p.state IN ('OR', 'ID', 'CA');
