# One mock Kafka broker behind TLS and SASL, for the user `$ConnectionString` with the password
# `made-up`. The folder must have `server.crt` and `server.key`.

install() {
    debian kcat python3
}

start() {
    cd "$folder"
    exec python3 "$root/tests/connectors/kafka_front.py" "$port"
}
