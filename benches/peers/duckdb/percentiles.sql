SELECT dspl, epoch_ms(end_ms) AS window_end,
       quantile_cont(temp, 0.5) AS middle, quantile_disc(temp, 0.75) AS upper
FROM (SELECT dspl, temp, window_end_ms(time, 30000) AS end_ms FROM sensors)
GROUP BY dspl, end_ms
