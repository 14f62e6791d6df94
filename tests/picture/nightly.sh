#!/bin/sh
# nightly.sh URL: a pipeline of four steps, which works in the current folder.
set -eu
here=$(dirname "$0")
curl -sS --noproxy '*' -o orders.csv "$1"
sort -S 64M -t , -k 2,2n -o sorted.csv orders.csv
/usr/bin/python3 "$here/train.py" sorted.csv model.json
gzip sorted.csv model.json
