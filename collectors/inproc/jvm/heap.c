#include "collectors/inproc/jvm/heap.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "collectors/inproc/clock.h"
#include "collectors/inproc/proctally.h"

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

/* A JVM maps only its own counter file shared and writable. */
static bool has_counter_file(void) {
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps)
        return false;
    char *line = NULL;
    bool found = false;
    for (size_t size = 0; !found && getline(&line, &size, maps) > 0;)
        found = strstr(line, " rw-s ") && strstr(line, "/hsperfdata_");
    free(line);
    fclose(maps);
    return found;
}

void heap_start(jvmtiEnv *jvmti, JNIEnv *jni) {
    jvmtiCapabilities wanted = {.can_generate_garbage_collection_events = 1};
    if (has_counter_file() || (*jvmti)->AddCapabilities(jvmti, &wanted) != JVMTI_ERROR_NONE)
        return;
    heap.series = proctally_runtime_get("jvm");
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

/* The JVM sends these two only around work that stops the world. */
void JNICALL heap_on_pause(__attribute__((unused)) jvmtiEnv *jvmti) {
    heap.paused_ns = inproc_clock_ns(CLOCK_MONOTONIC);
}

void JNICALL heap_on_resume(__attribute__((unused)) jvmtiEnv *jvmti) {
    if (heap.paused_ns)
        proctally_runtime_pause(heap.series, inproc_clock_ns(CLOCK_MONOTONIC) - heap.paused_ns, 1);
    heap.paused_ns = 0;
}
