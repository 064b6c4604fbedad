-- As for the sensors, ts makes windows (start, end]. Fields that no query reads are left out.
CREATE TABLE untimed (
    `time` STRING, kind STRING,
    bid ROW<auction BIGINT, bidder BIGINT, price BIGINT, extra STRING>
) WITH ('connector' = 'filesystem', 'path' = '$events', 'format' = 'json');

CREATE TABLE nexmark (
    `time` TIMESTAMP_LTZ(3), kind STRING,
    person ROW<id BIGINT, name STRING, city STRING, state STRING>,
    auction ROW<id BIGINT, item STRING, description STRING, initial_bid BIGINT, reserve BIGINT,
                expires STRING, seller BIGINT, category BIGINT>,
    bid ROW<auction BIGINT, bidder BIGINT, price BIGINT, channel STRING, url STRING, extra STRING>,
    ts AS `time` - INTERVAL '0.001' SECOND,
    WATERMARK FOR ts AS ts - INTERVAL '0.002' SECOND
) WITH (
    'connector' = 'filesystem', 'path' = '$events',
    'format' = 'json', 'json.timestamp-format.standard' = 'ISO-8601'
);

CREATE VIEW people AS
SELECT n.person.id, n.person.name, n.person.city, n.person.state, ts
FROM nexmark n WHERE kind = 'person';

CREATE VIEW auctions AS
SELECT n.auction.id, n.auction.item, n.auction.description, n.auction.initial_bid,
       n.auction.reserve, n.auction.expires, n.auction.seller, n.auction.category, ts
FROM nexmark n WHERE kind = 'auction';

CREATE VIEW bids AS
SELECT n.bid.auction, n.bid.bidder, n.bid.price, n.bid.channel, n.bid.url, n.bid.extra, `time`, ts
FROM nexmark n WHERE kind = 'bid';
