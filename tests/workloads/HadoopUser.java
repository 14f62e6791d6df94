import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.ref.WeakReference;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;

/**
 * HadoopUser FOLDER: drives copies of the FileSystem class in FOLDER, one for each named class loader. It
 * answers each line of its input with one line.
 *
 * <pre>
 * count LOADER SCHEME OWNER READ WRITTEN READS LARGE_READS WRITES
 * clear LOADER; unload LOADER; link LOADER (without initialising it); hold LOADER (its lock, for ever)
 * hook LINE (runs it at shutdown); halt; get PROPERTY; set PROPERTY VALUE; threads; classes COUNT
 * </pre>
 */
public final class HadoopUser {
    private static final Map<String, Class<?>> CLASSES = new HashMap<>();
    private static URL[] folder;

    private HadoopUser() {
    }

    private static Class<?> link(String loader) throws ClassNotFoundException {
        if (!CLASSES.containsKey(loader)) {
            Class<?> loaded = new URLClassLoader(folder, null).loadClass("org.apache.hadoop.fs.FileSystem");
            loaded.getDeclaredConstructors();
            CLASSES.put(loader, loaded);
        }
        return CLASSES.get(loader);
    }

    /** Was the class freed within a minute? The probe holds it for the moment of each poll. */
    private static boolean unload(String loader) {
        WeakReference<Class<?>> weak = new WeakReference<>(CLASSES.remove(loader));
        long deadline = System.nanoTime() + TimeUnit.MINUTES.toNanos(1);
        while (weak.get() != null && System.nanoTime() < deadline) {
            System.gc();
        }
        return weak.get() == null;
    }

    private static void hold(Class<?> lock) throws InterruptedException {
        CountDownLatch held = new CountDownLatch(1);
        Thread holder = new Thread(() -> {
            synchronized (lock) {
                held.countDown();
                while (true) {
                    LockSupport.park();
                }
            }
        });
        holder.setDaemon(true);
        holder.start();
        held.await();
    }

    private static Object obey(String... words) throws Exception {
        switch (words[0]) {
            case "count":
                long[] amounts = Arrays.stream(words).skip(4).mapToLong(Long::parseLong).toArray();
                return link(words[1]).getMethod("count", String.class, String.class, long[].class)
                    .invoke(null, words[2], words[3], amounts);
            case "clear":
                return link(words[1]).getMethod("clearStatistics").invoke(null);
            case "link":
                return link(words[1]);
            case "unload":
                return unload(words[1]);
            case "hold":
                hold(link(words[1]));
                return null;
            case "hook":
                Runtime.getRuntime().addShutdownHook(
                    new Thread(() -> answer(Arrays.copyOfRange(words, 1, words.length))));
                return null;
            case "halt":
                Runtime.getRuntime().halt(0);
                return null;
            case "get":
                return System.getProperty(words[1]);
            case "set":
                return System.setProperty(words[1], words[2]);
            case "threads":
                return Thread.activeCount();
            case "classes":
                for (int i = Integer.parseInt(words[1]); i > 0; i--) {
                    URL here = HadoopUser.class.getProtectionDomain().getCodeSource().getLocation();
                    new URLClassLoader(new URL[] {here}, null).loadClass("Allocate")
                        .getDeclaredConstructors();
                }
                return null;
            default:
                throw new IllegalArgumentException(words[0]);
        }
    }

    private static void answer(String... words) {
        try {
            System.out.println(obey(words));
        } catch (Exception fault) {
            throw new IllegalStateException(fault);
        }
    }

    public static void main(String[] arguments) throws Exception {
        folder = new URL[] {Path.of(arguments[0]).toUri().toURL()};
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null;) {
            answer(line.split(" "));
        }
    }
}
