-- Nexmark 7: the highest bids of each 10 seconds.

WITH bids AS (
    SELECT bid.auction, bid.bidder, bid.price, time, bid.extra
    FROM nexmark TIMESTAMP BY time
    WHERE kind = 'bid'
), highest AS (
    SELECT CollectTop(1) OVER (ORDER BY price DESC) AS ranked
    FROM bids
    GROUP BY TumblingWindow(second, 10)
)
SELECT top.ArrayValue.value.*
FROM highest
CROSS APPLY GetArrayElements(highest.ranked) AS top
