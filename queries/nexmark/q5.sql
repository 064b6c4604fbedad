-- Nexmark 5: every 2 seconds, the auctions with the most bids in the last 10.

WITH counts AS (
    SELECT bid.auction, COUNT(*) AS bids
    FROM nexmark TIMESTAMP BY time
    WHERE kind = 'bid'
    GROUP BY bid.auction, HoppingWindow(second, 10, 2)
), leaders AS (
    SELECT CollectTop(1) OVER (ORDER BY bids DESC) AS ranked
    FROM counts
    GROUP BY System.Timestamp()
)
SELECT top.ArrayValue.value.auction, top.ArrayValue.value.bids, System.Timestamp() AS window_end
FROM leaders
CROSS APPLY GetArrayElements(leaders.ranked) AS top
