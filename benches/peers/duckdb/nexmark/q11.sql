-- No session can end inside a pane of 10 seconds, so only the panes need sorting.
WITH panes AS (
    SELECT bidder, min(ms) AS first_ms, max(ms) AS last_ms, count(*) AS n
    FROM (
        SELECT bid.bidder, epoch_ms(time) AS ms
        FROM events({time: 'TIMESTAMP', bid: 'STRUCT(bidder BIGINT)'})
        WHERE bid IS NOT NULL
    )
    GROUP BY bidder, ms // 10000
), marked AS (
    SELECT *, first_ms - lag(last_ms) OVER (PARTITION BY bidder ORDER BY first_ms) > 10000 AS opens
    FROM panes
), numbered AS (
    SELECT *, sum(coalesce(opens, true)::INTEGER)
                  OVER (PARTITION BY bidder ORDER BY first_ms) AS session
    FROM marked
)
SELECT bidder, sum(n)::BIGINT AS bids, epoch_ms(min(first_ms)) AS first_bid,
       epoch_ms(max(last_ms) + 10000) AS window_end
FROM numbered
GROUP BY bidder, session
