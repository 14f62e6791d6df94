# The config of proctally-sink.service; proctally-sink(1) lists every key. After a change:
#   systemctl restart proctally-sink

listen: 127.0.0.1:9788

# To serve other hosts, listen on 0.0.0.0:9788 and set a token. The group proctally-sink must be able to read
# these files.
# token_file: /etc/proctally/push.token
# read_token_file: /etc/proctally/read.token
# tls_cert: /etc/proctally/sink.crt
# tls_key: /etc/proctally/sink.key

# retention: 30d
# retention_size: 10GiB
