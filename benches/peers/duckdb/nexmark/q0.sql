SELECT bid.auction, bid.bidder, bid.price, time, bid.extra
FROM events({time: 'VARCHAR', kind: 'VARCHAR',
             bid: 'STRUCT(auction BIGINT, bidder BIGINT, price BIGINT, extra VARCHAR)'})
WHERE kind = 'bid'
