CREATE TABLE `output` WITH ($sink) AS
SELECT p.id, p.name, p.window_end
FROM (
    SELECT id, name, window_start, window_end
    FROM TABLE(TUMBLE(TABLE people, DESCRIPTOR(ts), INTERVAL '10' SECOND))
    GROUP BY id, name, window_start, window_end
) p JOIN (
    SELECT seller, window_start, window_end
    FROM TABLE(TUMBLE(TABLE auctions, DESCRIPTOR(ts), INTERVAL '10' SECOND))
    GROUP BY seller, window_start, window_end
) s ON s.seller = p.id AND s.window_start = p.window_start AND s.window_end = p.window_end;
