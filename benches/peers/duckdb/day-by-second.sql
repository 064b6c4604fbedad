FROM last_day(1000)
