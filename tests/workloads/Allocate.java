import java.io.IOException;

/**
 * Allocate MEBIBYTES: makes that much garbage, keeping some of it alive so that collections have work.
 * With a second argument it first does so twice more, each time printing Runtime's figures and waiting for
 * a line.
 */
public final class Allocate {
    private static final byte[][] KEPT = new byte[200_000][];

    private Allocate() {
    }

    private static void allocate(long mebibytes) {
        for (long i = 0; i < mebibytes * 4096; i++) {
            KEPT[(int) (i * 7919 % KEPT.length)] = new byte[240];
        }
        System.gc();
    }

    public static void main(String[] arguments) throws IOException {
        long mebibytes = Long.parseLong(arguments[0]);
        for (int round = 0; arguments.length > 1 && round < 2; round++) {
            allocate(mebibytes);
            System.out.print(Runtime.getRuntime().totalMemory());
            System.out.print(' ');
            System.out.println(Runtime.getRuntime().maxMemory());
            System.in.read();
        }
        allocate(mebibytes);
    }
}
