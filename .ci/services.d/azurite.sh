# Azurite, Microsoft's emulator of Blob Storage, with the account `freshet` and the key `bWFkZS11cA==`.

install() {
    command -v npm >/dev/null || debian npm
    conda rclone
    # Later versions need a newer Node than Debian has.
    [ -d "$tools/azurite/node_modules" ] ||
        npm install --prefix "$tools/azurite" --no-audit --no-fund --loglevel=error azurite@3.35.0
}

start() {
    export AZURITE_ACCOUNTS=freshet:bWFkZS11cA==
    exec "$tools/azurite/node_modules/.bin/azurite-blob" --disableTelemetry --skipApiVersionCheck \
        --silent --blobHost 127.0.0.1 --blobPort "$port" --location "$folder"
}
