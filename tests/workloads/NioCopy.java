import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Path;

/** NioCopy FOLDER...: in each, copies "source" to "nio" in blocks of 64 KiB, on a thread of its own. */
public final class NioCopy {
    private NioCopy() {
    }

    private static void copy(String folder) {
        try (FileChannel from = FileChannel.open(Path.of(folder, "source"));
            FileChannel to = FileChannel.open(Path.of(folder, "nio"), CREATE, WRITE)) {
            for (ByteBuffer block = ByteBuffer.allocateDirect(1 << 16); from.read(block.clear()) > 0;) {
                to.write(block.flip());
            }
        } catch (IOException fault) {
            throw new IllegalStateException(fault);
        }
    }

    public static void main(String[] folders) {
        for (String folder : folders) {
            new Thread(() -> copy(folder)).start();
        }
    }
}
