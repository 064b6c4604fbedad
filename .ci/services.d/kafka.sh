# librdkafka's mock cluster of three brokers, inside kcat. They choose their own ports, so $port is
# not used: it prints their addresses, and ends with its standard input. Naming a topic makes it,
# with four partitions, each of which keeps its last 5 MB in memory.

install() {
    debian kcat
}

start() {
    exec kcat -P -t idle -b 127.0.0.1:1 -X test.mock.num.brokers=3 2>&1
}
