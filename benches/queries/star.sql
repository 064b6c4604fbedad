-- Every event, whole.
SELECT * INTO output FROM sensors TIMESTAMP BY time
