# Mosquitto, which keeps sessions across restarts. It needs TLS if the folder has `server.crt` and
# `server.key`, and lets in only the users in `passwords` (USER:PASSWORD on each line) if it has that.

install() {
    debian mosquitto mosquitto-clients
}

start() {
    cd "$folder"
    printf '%s\n' "listener $port 127.0.0.1" "user $(id -un)" "persistence true" \
        "persistence_location $folder/" "max_queued_messages 0" "set_tcp_nodelay true" >config
    if [ -f server.key ]; then
        printf '%s\n' "certfile server.crt" "keyfile server.key" >>config
    fi
    if [ -f passwords ]; then
        cp passwords hashes
        mosquitto_passwd -U hashes
        echo "password_file hashes" >>config
    else
        echo "allow_anonymous true" >>config
    fi
    exec /usr/sbin/mosquitto -c config
}
