package org.apache.hadoop.fs;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Stands in for Hadoop's class: the same names, types and locks, as far as the probe meets them. */
public abstract class FileSystem {
    private static final Map<String, Statistics> TABLE = new LinkedHashMap<>();

    static {
        System.setProperty("hadoop.initialised.by", Thread.currentThread().getName());
    }

    private FileSystem() {
    }

    public static synchronized List<Statistics> getAllStatistics() {
        if (Boolean.getBoolean("hadoop.broken")) {
            throw new IllegalStateException("broken on purpose");
        }
        return new ArrayList<>(TABLE.values());
    }

    public static synchronized void clearStatistics() {
        TABLE.values().forEach(Statistics::reset);
    }

    /** Hadoop keeps one Statistics for each implementing class, which is the owner here. */
    public static synchronized void count(String scheme, String owner, long[] amounts) {
        TABLE.computeIfAbsent(scheme + owner, key -> new Statistics(scheme)).add(amounts);
    }

    public static final class Statistics {
        private final String scheme;
        private long[] counts = new long[5];

        Statistics(String scheme) {
            this.scheme = scheme;
        }

        synchronized void add(long[] amounts) {
            for (int i = 0; i < counts.length; i++) {
                counts[i] += amounts[i];
            }
        }

        public synchronized void reset() {
            counts = new long[counts.length];
        }

        public String getScheme() {
            return scheme;
        }

        public synchronized long getBytesRead() {
            return counts[0];
        }

        public synchronized long getBytesWritten() {
            return counts[1];
        }

        public synchronized int getReadOps() {
            return (int) counts[2];
        }

        public synchronized int getLargeReadOps() {
            return (int) counts[3];
        }

        public synchronized int getWriteOps() {
            return (int) counts[4];
        }
    }
}
