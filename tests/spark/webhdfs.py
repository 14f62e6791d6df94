"""As much of a WebHDFS server as Spark needs to write and read Parquet, in memory and on loopback."""

import contextlib
import json
import posixpath
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

FOLDER = None


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def reply(self, status, body=b"", location=None):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        if location:
            self.send_header("Location", location)
        self.end_headers()
        self.wfile.write(body)

    def refuse(self, status, class_name, message):
        fault = {"exception": class_name.rpartition(".")[2], "javaClassName": class_name, "message": message}
        self.reply(status, {"RemoteException": fault})

    def read_chunks(self):
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size)
            self.rfile.readline()
        self.rfile.readline()
        return body

    def status_of(self, path, suffix=""):
        content = self.server.files[path]
        return {
            "pathSuffix": suffix,
            "type": "DIRECTORY" if content is FOLDER else "FILE",
            "length": len(content or b""),
            "owner": "test",
            "group": "test",
            "permission": "755",
            "accessTime": 0,
            "modificationTime": 0,
            "blockSize": 128 << 20,
            "replication": 1,
        }

    def make_folders(self, path):
        while path not in self.server.files:
            self.server.files[path] = FOLDER
            path = posixpath.dirname(path)

    def take_tree(self, path):
        names = [name for name in self.server.files if name == path or name.startswith(path + "/")]
        return {name.removeprefix(path): self.server.files.pop(name) for name in names}

    def change(self, operation, path, query, body):
        if operation == "CREATE":
            self.make_folders(posixpath.dirname(path))
            self.server.files[path] = body
            return 201, b""
        if operation == "MKDIRS":
            self.make_folders(path)
            return 200, {"boolean": True}
        taken = self.take_tree(path)
        if operation == "RENAME":
            self.server.files.update({query["destination"] + rest: each for rest, each in taken.items()})
        return 200, {"boolean": bool(taken)}

    def look(self, operation, path, query):
        files = self.server.files
        if operation == "OPEN":
            offset = int(query.get("offset", 0))
            return files[path][offset:]
        if operation == "GETFILESTATUS":
            return {"FileStatus": self.status_of(path)}
        if operation == "GETFILEBLOCKLOCATIONS":
            return {"BlockLocations": {"BlockLocation": []}}
        children = [name for name in sorted(files) if name != "/" and posixpath.dirname(name) == path]
        statuses = [self.status_of(name, posixpath.basename(name)) for name in children]
        return {"FileStatuses": {"FileStatus": statuses if files[path] is FOLDER else [self.status_of(path)]}}

    def serve(self):
        url = urlsplit(self.path)
        path, query = unquote(url.path).removeprefix("/webhdfs/v1") or "/", dict(parse_qsl(url.query))
        operation = query["op"]
        if operation in ("CREATE", "OPEN") and "redirected" not in query:
            return self.reply(307, location=f"http://{self.headers['Host']}{self.path}&redirected=1")
        body = self.read_chunks() if operation == "CREATE" else b""
        with self.server.lock:
            self.server.received += len(body)
            if operation in ("CREATE", "MKDIRS", "RENAME", "DELETE"):
                self.reply(*self.change(operation, path, query, body))
            elif operation not in ("OPEN", "GETFILESTATUS", "GETFILEBLOCKLOCATIONS", "LISTSTATUS"):
                self.refuse(400, "java.lang.UnsupportedOperationException", operation)
            elif path not in self.server.files:
                self.refuse(404, "java.io.FileNotFoundException", path)
            else:
                self.reply(200, self.look(operation, path, query))

    do_GET = do_PUT = do_DELETE = serve


@contextlib.contextmanager
def webhdfs_server():
    """The server has a `url`, and counts the bytes of files in `received`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.lock, server.received = {"/": FOLDER}, threading.Lock(), 0
        server.url = f"webhdfs://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
