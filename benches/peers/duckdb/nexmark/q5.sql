WITH panes AS (
    SELECT bid.auction AS auction, window_end_ms(time, 2000) AS end_ms, count(*) AS n
    FROM events({time: 'TIMESTAMP', bid: 'STRUCT(auction BIGINT)'})
    WHERE bid IS NOT NULL
    GROUP BY ALL
), counts AS MATERIALIZED (
    SELECT auction, sum(n)::BIGINT AS bids, epoch_ms(end_ms + hop) AS window_end
    FROM panes, range(0, 10000, 2000) AS hops(hop)
    GROUP BY ALL
)
FROM counts SEMI JOIN (SELECT window_end, max(bids) AS bids FROM counts GROUP BY ALL)
USING (window_end, bids)
