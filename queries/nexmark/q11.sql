-- Nexmark 11: how many bids each person made before pausing for 10 seconds.

WITH bids AS (
    SELECT bid.bidder FROM nexmark TIMESTAMP BY time WHERE kind = 'bid'
)
SELECT bidder, COUNT(*) AS bids, MIN(System.Timestamp()) AS first_bid, System.Timestamp() AS window_end
FROM bids
GROUP BY bidder, SessionWindow(second, 10, 604800) OVER (PARTITION BY bidder)
