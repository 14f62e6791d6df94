import java.io.IOException;

/**
 * As -Djava.system.class.loader, holds a JVM in the midst of its start, when it takes signals but is not yet
 * live. It says "held", and goes on once it has read one byte.
 */
public final class HeldLoader extends ClassLoader {
    public HeldLoader(ClassLoader parent) throws IOException {
        super(parent);
        System.out.println("held");
        System.in.read();
    }
}
