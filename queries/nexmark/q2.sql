-- Nexmark 2: the bids on a few auctions.

SELECT bid.auction, bid.price
FROM nexmark TIMESTAMP BY time
WHERE kind = 'bid' AND bid.auction % 123 = 0
