-- A window Top-N keeps one bid where a join would keep all. Its answer is the same unless two tie.
CREATE TABLE `output` WITH ($sink) AS
SELECT auction, bidder, price, `time`, extra
FROM (
    SELECT *, ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY price DESC) AS place
    FROM TABLE(TUMBLE(TABLE bids, DESCRIPTOR(ts), INTERVAL '10' SECOND))
)
WHERE place = 1;
