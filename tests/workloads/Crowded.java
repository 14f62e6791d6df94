/** Keeps many small objects alive while it makes garbage, so that a tight heap means long collections. */
public final class Crowded {
    private static final int OBJECTS_PER_MIB = (1 << 20) / 24;
    private static Object[] chain;
    private static volatile byte[] garbage;

    private Crowded() {
    }

    /** The arguments are the MiB to keep, the MiB of garbage, and the milliseconds to rest at the end. */
    public static void main(String[] arguments) throws InterruptedException {
        for (int i = Integer.parseInt(arguments[0]) * OBJECTS_PER_MIB; i > 0; i--) {
            chain = new Object[] {chain};
        }
        for (int i = Integer.parseInt(arguments[1]) * 1024; i > 0; i--) {
            garbage = new byte[1008];
        }
        Thread.sleep(Integer.parseInt(arguments[2]));
    }
}
