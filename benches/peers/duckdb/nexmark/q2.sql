SELECT bid.auction, bid.price
FROM events({bid: 'STRUCT(auction BIGINT, price BIGINT)'})
WHERE bid.auction % 123 = 0
