CREATE TABLE `output` WITH ($sink) AS
SELECT n.bid.auction, n.bid.bidder, n.bid.price, `time`, n.bid.extra
FROM untimed n WHERE kind = 'bid';
