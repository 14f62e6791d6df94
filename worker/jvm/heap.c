#include "worker/jvm/heap.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "worker/clock.h"
#include "worker/lib/for_probes.h"

enum {
    FREE,
    TOTAL,
    MAX,
    FIGURES
};

static const char *const getters[FIGURES] = {"freeMemory", "totalMemory", "maxMemory"};

static struct {
    proctally_runtime *series;
    jobject runtime;
    jmethodID getters[FIGURES];
    uint64_t paused_ns;
} heap;

/* Does one line of the file hold both texts? `delimiter` ends a line. */
static bool has_line_with(const char *path, char delimiter, const char *text, const char *other_text) {
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    char *line = NULL;
    bool found = false;
    for (size_t size = 0; !found && getdelim(&line, &size, delimiter, file) > 0;)
        found = strstr(line, text) && strstr(line, other_text);
    free(line);
    fclose(file);
    return found;
}

/* A JVM maps only its own counter file shared and writable. */
static bool has_counter_file(void) {
    return has_line_with("/proc/self/maps", '\n', " rw-s ", "/hsperfdata_");
}

/* Asking the JVM for its flags would load classes that the application may not expect. */
static bool has_flag(const char *flag) {
    return has_line_with("/proc/self/cmdline", '\0', flag, "") ||
           has_line_with("/proc/self/environ", '\0', flag, "_OPTIONS=");
}

/* Some older collectors send no event for some of their pauses. */
static void note_hidden_pauses(jvmtiEnv *jvmti) {
    jint version = 0;
    (*jvmti)->GetVersionNumber(jvmti, &version);
    /* JDK 8 reports version 1. G1 is the default from JDK 9, and JDK 14 removed CMS. */
    int major = (version & JVMTI_VERSION_MASK_MAJOR) >> JVMTI_VERSION_SHIFT_MAJOR;
    if (major < 11 && (major > 1 || has_flag("-XX:+UseG1GC")))
        proctally_gauge_set(probe_undercount_get(SHM_UNDERCOUNT_JVM_OLD_G1), SHM_UNDERCOUNT_CERTAIN);
    if (major < 14 && has_flag("-XX:+UseConcMarkSweepGC") && has_flag("-XX:+ExplicitGCInvokesConcurrent"))
        proctally_gauge_set(probe_undercount_get(SHM_UNDERCOUNT_JVM_CMS), SHM_UNDERCOUNT_CERTAIN);
}

void heap_start(jvmtiEnv *jvmti, JNIEnv *jni, bool late) {
    jvmtiCapabilities wanted = {.can_generate_garbage_collection_events = 1};
    if ((*jvmti)->AddCapabilities(jvmti, &wanted) != JVMTI_ERROR_NONE)
        return;
    if (late)
        proctally_gauge_set(probe_undercount_get(SHM_UNDERCOUNT_JVM_ATTACHED), SHM_UNDERCOUNT_CERTAIN);
    note_hidden_pauses(jvmti);
    heap.series = has_counter_file() ? probe_standby_jvm_get() : proctally_runtime_get("jvm");
    (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, JVMTI_EVENT_GARBAGE_COLLECTION_FINISH, NULL);
    (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, JVMTI_EVENT_GARBAGE_COLLECTION_START, NULL);

    jclass class = find_class(jni, "java/lang/Runtime");
    for (int i = 0; i < FIGURES; i++)
        if (!(heap.getters[i] = find_method(jni, class, getters[i], "()J")))
            return;
    heap.runtime = (*jni)->NewGlobalRef(jni, call_static(jni, class, "getRuntime", "()Ljava/lang/Runtime;"));
}

bool heap_poll(JNIEnv *jni) {
    if (!heap.runtime)
        return false;
    jlong bytes[FIGURES];
    for (int i = 0; i < FIGURES; i++) {
        bytes[i] = (*jni)->CallLongMethod(jni, heap.runtime, heap.getters[i]);
        if (threw(jni))
            return true;
    }
    /* The heap may have shrunk between the first two calls. */
    if (bytes[FREE] <= bytes[TOTAL])
        proctally_runtime_heap(heap.series, bytes[TOTAL] - bytes[FREE], bytes[TOTAL], bytes[MAX]);
    return true;
}

/* The JVM sends these two only around work that stops the world. A pause counts at its start, as it does in
 * the counter file, so that the probe never adds a pause that the file had already shown. */
void JNICALL heap_on_pause(__attribute__((unused)) jvmtiEnv *jvmti) {
    proctally_runtime_pause(heap.series, 0, 1);
    heap.paused_ns = worker_clock_ns(CLOCK_MONOTONIC);
}

void JNICALL heap_on_resume(__attribute__((unused)) jvmtiEnv *jvmti) {
    if (heap.paused_ns)
        proctally_runtime_pause(heap.series, worker_clock_ns(CLOCK_MONOTONIC) - heap.paused_ns, 0);
    heap.paused_ns = 0;
}
