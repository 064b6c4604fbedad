CREATE TABLE `output` WITH ($sink) AS
SELECT n.bid.auction, n.bid.bidder, 0.908e0 * n.bid.price AS price, `time`, n.bid.extra
FROM untimed n WHERE kind = 'bid';
