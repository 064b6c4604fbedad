# PostgreSQL. The user `freshet` has the password `made-up` over TCP, and none through the socket in
# the folder. It offers TLS if the folder has `server.crt` and `server.key`.

install() {
    debian postgresql
}

start() {
    local bin as=() tls=()
    bin=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -1)
    cd "$folder"
    if [ "$(id -u)" = 0 ]; then
        chown -R postgres .
        as=(setpriv --reuid=postgres --regid=postgres --clear-groups)
    fi
    if [ ! -d data ]; then
        echo made-up >password
        "${as[@]}" "$bin/initdb" --no-sync --encoding=UTF8 --no-locale --username=freshet \
            --pwfile=password --auth-host=scram-sha-256 --auth-local=trust data
    fi
    if [ -f server.key ]; then
        chmod 600 server.key
        tls=(-c ssl=on -c ssl_cert_file="$folder/server.crt" -c ssl_key_file="$folder/server.key")
    fi
    exec "${as[@]}" "$bin/postgres" -D data -h 127.0.0.1 -p "$port" -k "$folder" "${tls[@]}"
}
