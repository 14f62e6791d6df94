import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.Deque;

/** Service SHAPE SECONDS [MIB_A_SECOND]: a JVM that makes garbage, and may keep some of it. */
public final class Service {
    private static final int BLOCK = 16384;
    private static final int CACHE_BLOCKS = 2000;
    private static volatile Object garbage;

    private Service() {
    }

    public static void main(String[] args) throws InterruptedException {
        String shape = args[0];
        double seconds = Double.parseDouble(args[1]);
        double blocksPerSecond = (args.length > 2 ? Double.parseDouble(args[2]) : 3) * (1 << 20) / BLOCK;
        Deque<Object> held = new ArrayDeque<>();
        long start = System.nanoTime();
        int done = 0;
        for (double now = 0; now < seconds; now = (System.nanoTime() - start) / 1e9) {
            for (; done < now * blocksPerSecond; done++) {
                garbage = new byte[2 * BLOCK];
                if (shape.equals("leak_direct")) {
                    held.add(ByteBuffer.allocateDirect(BLOCK));
                } else if (!shape.equals("warm_up")) {
                    held.add(new byte[BLOCK]);
                }
                if (shape.equals("lru_cache") && held.size() > CACHE_BLOCKS) {
                    held.remove();
                }
            }
            Thread.sleep(50);
        }
        garbage = held;
    }
}
