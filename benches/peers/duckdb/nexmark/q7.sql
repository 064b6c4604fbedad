WITH bids AS MATERIALIZED (
    SELECT unnest(bid), time, window_end_ms(time, 10000) AS end_ms
    FROM events({time: 'TIMESTAMP',
                 bid: 'STRUCT(auction BIGINT, bidder BIGINT, price BIGINT, extra VARCHAR)'})
    WHERE bid IS NOT NULL
)
SELECT * EXCLUDE end_ms
FROM bids SEMI JOIN (SELECT end_ms, max(price) AS price FROM bids GROUP BY ALL) USING (end_ms, price)
