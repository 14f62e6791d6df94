import java.io.IOException;
import java.io.RandomAccessFile;
import java.net.InetAddress;
import java.net.Socket;
import java.nio.charset.StandardCharsets;

/** Phases PORT LOCK_FILE [STATE MS]...: as phases.c. The state "gc" collects garbage for that long. */
public final class Phases {
    private Phases() {
    }

    public static void main(String[] words) throws IOException, InterruptedException {
        for (int i = 2; i < words.length; i += 2) {
            String state = words[i];
            long ms = Long.parseLong(words[i + 1]);
            if (state.equals("running") || state.equals("gc")) {
                work(ms, state.equals("gc"));
            } else if (state.equals("sleep")) {
                Thread.sleep(ms);
            } else if (state.equals("network")) {
                askServer(Integer.parseInt(words[0]), ms);
            } else {
                System.out.println(state.concat(" ").concat(words[i + 1]));
                System.in.read();
                if (state.equals("lock")) {
                    lock(words[1]);
                }
            }
        }
    }

    private static void work(long ms, boolean collect) {
        long until = System.nanoTime() + ms * 1_000_000;
        while (System.nanoTime() < until) {
            if (collect) {
                System.gc();
            }
        }
    }

    private static void askServer(int port, long ms) throws IOException {
        try (Socket server = new Socket(InetAddress.getLoopbackAddress(), port)) {
            String request = "GET /".concat(Long.toString(ms)).concat(" HTTP/1.0\r\n\r\n");
            server.getOutputStream().write(request.getBytes(StandardCharsets.US_ASCII));
            server.getInputStream().readAllBytes();
        }
    }

    private static void lock(String path) throws IOException {
        try (RandomAccessFile file = new RandomAccessFile(path, "rw")) {
            file.getChannel().lock().release();
        }
    }
}
