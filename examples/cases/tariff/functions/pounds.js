function main(pence) {
    return "£" + (pence / 100).toFixed(2);
}
