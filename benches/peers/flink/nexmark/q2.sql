CREATE TABLE `output` WITH ($sink) AS
SELECT n.bid.auction, n.bid.price FROM untimed n WHERE MOD(n.bid.auction, 123) = 0;
