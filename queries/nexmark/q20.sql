-- Nexmark 20: bids in category 10, each with its auction, within a minute of the opening.

WITH bids AS (
    SELECT bid.auction, bid.bidder, bid.price, bid.channel, bid.url, time
    FROM nexmark TIMESTAMP BY time
    WHERE kind = 'bid'
), auctions AS (
    SELECT auction.id, auction.item, auction.description, auction.initial_bid, auction.reserve,
           auction.expires, auction.seller
    FROM nexmark TIMESTAMP BY time
    WHERE kind = 'auction' AND auction.category = 10
)
SELECT b.*, a.item, a.description, a.initial_bid, a.reserve, a.expires, a.seller
FROM bids b
JOIN auctions a ON a.id = b.auction AND DATEDIFF(second, a, b) BETWEEN 0 AND 60
