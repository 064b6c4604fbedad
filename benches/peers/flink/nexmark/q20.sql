CREATE TABLE `output` WITH ($sink) AS
SELECT b.auction, b.bidder, b.price, b.channel, b.url, b.`time`,
       a.item, a.description, a.initial_bid, a.reserve, a.expires, a.seller
FROM bids b JOIN auctions a ON a.id = b.auction AND b.ts BETWEEN a.ts AND a.ts + INTERVAL '1' MINUTE
WHERE a.category = 10;
