import java.io.IOException;

/** Waits for a line, and then fills its heap until it dies of an OutOfMemoryError. */
public final class FillHeap {
    private static Object[] chain;

    private FillHeap() {
    }

    public static void main(String[] arguments) throws IOException {
        System.in.read();
        while (true) {
            chain = new Object[] {chain, new byte[1 << 16]};
        }
    }
}
