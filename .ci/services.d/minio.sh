# MinIO, an S3 server, with the key id `freshet` and the key `bWFkZS11cA==`. rclone is the tests'
# own client of it and of Azurite, and the benchmark uses MinIO's mc.

install() {
    conda minio-server
    conda minio-client
    conda rclone
}

start() {
    export MINIO_ROOT_USER=freshet MINIO_ROOT_PASSWORD=bWFkZS11cA== MINIO_BROWSER=off MINIO_UPDATE=off
    exec "$tools/minio-server/bin/minio" server --quiet --address "127.0.0.1:$port" \
        --certs-dir "$folder/certs" "$folder/data"
}
