FROM last_day(3600000)
