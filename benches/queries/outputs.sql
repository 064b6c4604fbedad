-- Five filters and five windows over one input.
WITH kept AS (SELECT time, dspl, temp, hmdt FROM sensors TIMESTAMP BY time)

SELECT * INTO hot FROM kept WHERE temp > 115
SELECT * INTO cold FROM kept WHERE temp < 50
SELECT * INTO dry FROM kept WHERE hmdt = 10
SELECT * INTO damp FROM kept WHERE hmdt = 90
SELECT * INTO watched FROM kept WHERE dspl = 'sensor7'

SELECT dspl, System.Timestamp() AS window_end, AVG(temp) AS avg_temp, COUNT(*) AS readings
INTO by_sensor FROM kept GROUP BY dspl, TumblingWindow(second, 60)

SELECT dspl, System.Timestamp() AS window_end, AVG(temp) AS avg_temp, COUNT(*) AS readings
INTO hot_by_sensor FROM kept WHERE temp > 100 GROUP BY dspl, TumblingWindow(second, 30)

SELECT hmdt, System.Timestamp() AS window_end, AVG(temp) AS avg_temp, COUNT(*) AS readings
INTO by_humidity FROM kept GROUP BY hmdt, TumblingWindow(second, 10)

SELECT System.Timestamp() AS window_end, AVG(temp) AS avg_temp, COUNT(*) AS readings
INTO by_second FROM kept GROUP BY TumblingWindow(second, 1)

SELECT System.Timestamp() AS window_end, AVG(temp) AS avg_temp, COUNT(*) AS readings
INTO by_minute FROM kept GROUP BY TumblingWindow(second, 60)
