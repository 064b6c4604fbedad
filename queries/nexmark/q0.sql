-- Nexmark 0: every bid, unchanged.

SELECT bid.auction, bid.bidder, bid.price, time, bid.extra
FROM nexmark TIMESTAMP BY time
WHERE kind = 'bid'
