WITH wanted AS MATERIALIZED (
    FROM events({
        time: 'TIMESTAMP',
        bid: 'STRUCT(auction BIGINT, bidder BIGINT, price BIGINT, channel VARCHAR, url VARCHAR)',
        auction: 'STRUCT(id BIGINT, item VARCHAR, description VARCHAR, initial_bid BIGINT,
                         reserve BIGINT, expires VARCHAR, seller BIGINT, category BIGINT)'})
    WHERE bid IS NOT NULL OR auction.category = 10
)
SELECT b.* EXCLUDE time, b.time, a.* EXCLUDE (id, category, time)
FROM (SELECT unnest(bid), time FROM wanted WHERE bid IS NOT NULL) b
JOIN (SELECT unnest(auction), time FROM wanted WHERE auction IS NOT NULL) a ON a.id = b.auction
WHERE epoch_ms(b.time) - epoch_ms(a.time) BETWEEN 0 AND 60000
