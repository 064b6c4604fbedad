SELECT bid.auction, bid.bidder, 0.908::DOUBLE * bid.price AS price, time, bid.extra
FROM events({time: 'VARCHAR', kind: 'VARCHAR',
             bid: 'STRUCT(auction BIGINT, bidder BIGINT, price BIGINT, extra VARCHAR)'})
WHERE kind = 'bid'
