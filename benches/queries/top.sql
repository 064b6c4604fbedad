-- Each sensor's hottest event in each 30 seconds.
WITH hottest AS (
    SELECT TopOne() OVER (ORDER BY temp DESC) AS event
    FROM sensors TIMESTAMP BY time
    GROUP BY dspl, TumblingWindow(second, 30)
)
SELECT event.time, event.dspl, event.temp, event.hmdt INTO output FROM hottest
