# MongoDB, with no users. It needs TLS if the folder has `server.crt` and `server.key`.

install() {
    debian libssl-dev pkg-config
    conda mongodb mongo-tools
}

start() {
    local tls=()
    cd "$folder"
    mkdir -p data
    if [ -f server.key ]; then
        cat server.crt server.key >server.pem
        tls=(--tlsMode=requireTLS --tlsCertificateKeyFile=server.pem --tlsCAFile=ca.crt
            --tlsAllowConnectionsWithoutCertificates)
    fi
    exec "$tools/mongodb/bin/mongod" --dbpath=data --bind_ip=127.0.0.1 --port="$port" \
        --nounixsocket --wiredTigerCacheSizeGB=1 "${tls[@]}"
}
