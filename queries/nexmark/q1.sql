-- Nexmark 1: every bid, with its price in another currency.

SELECT bid.auction, bid.bidder, 0.908 * bid.price AS price, time, bid.extra
FROM nexmark TIMESTAMP BY time
WHERE kind = 'bid'
