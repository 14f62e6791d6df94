"""spark_stand_in.py listen:PORT|connect:PORT|ui:PORT WORD...: holds the sockets that Spark would."""

import socket
import sys
import threading

# As a driver's UI does, it gives no id while Spark starts up.
REPLIES = [b"Spark is starting up. Please wait a while until it's ready.", b'[ {"id" : "app-from-the-ui"} ]']


def serve(server, is_ui):
    held = []
    while True:
        client, _ = server.accept()
        held.append(client)
        if is_ui:
            found = client.recv(4096).startswith(b"GET /api/v1/applications ")
            client.sendall(b"HTTP/1.1 200 OK\r\n\r\n" + REPLIES[found and len(held) > 1])
            client.close()


action, _, port = sys.argv[1].partition(":")
if action == "connect":
    connection = socket.create_connection(("127.0.0.1", int(port)))
elif action:
    listener = socket.create_server(("127.0.0.1", int(port)))
    threading.Thread(target=serve, args=(listener, action == "ui"), daemon=True).start()
print("ready", flush=True)
sys.stdin.readline()
