import java.nio.ByteBuffer;

/** Holds so many MiB in a direct buffer, and next to nothing in its heap, for half a second. */
public final class HoldDirect {
    private static ByteBuffer held;

    private HoldDirect() {
    }

    public static void main(String[] arguments) throws InterruptedException {
        held = ByteBuffer.allocateDirect(Integer.parseInt(arguments[0]) << 20);
        Thread.sleep(500);
    }
}
