/* The JVM probe: a JVMTI agent with one thread, which polls Hadoop's statistics and the heap. */
#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

#include "core/shm/jvm_option.h"
#include "worker/clock.h"
#include "worker/jvm/hadoop.h"
#include "worker/jvm/heap.h"

#define POLL_MS 250

/* Polling takes Hadoop's locks, which a thread that is running at exit might never let go. */
#define LAST_POLL_MAX_MS 1000

/* Less than the agent waits for the answer to an attach. */
#define LIVE_WAIT_MS 25000
#define LIVE_POLL_MS 10

#define IGNORED __attribute__((unused))

static struct {
    jrawMonitorID monitor; /* guards the rest */
    bool polling, woken, dying;
} probe;

JNIEXPORT bool proctally_jvm_probe_loaded;

/* A JVM can be given the probe twice, even from two files. All copies go by the flag of the first, which is
 * the one that the dynamic linker finds under their common name. */
static bool is_first_load(void) {
    void *first = dlopen(JVM_SONAME, RTLD_LAZY | RTLD_NOLOAD);
    bool *loaded = first ? dlsym(first, "proctally_jvm_probe_loaded") : NULL;
    return !__atomic_exchange_n(loaded ? loaded : &proctally_jvm_probe_loaded, true, __ATOMIC_SEQ_CST);
}

static void set_and_notify(jvmtiEnv *jvmti, bool *flag, bool value) {
    (*jvmti)->RawMonitorEnter(jvmti, probe.monitor);
    *flag = value;
    (*jvmti)->RawMonitorNotifyAll(jvmti, probe.monitor);
    (*jvmti)->RawMonitorExit(jvmti, probe.monitor);
}

static void JNICALL poll_until_death(jvmtiEnv *jvmti, JNIEnv *jni, IGNORED void *argument) {
    for (bool last = false;;) {
        bool has_hadoop = hadoop_poll(jvmti, jni, last), has_heap = heap_poll(jni);
        if (last)
            break;
        (*jvmti)->RawMonitorEnter(jvmti, probe.monitor);
        if (!probe.woken && !probe.dying)
            (*jvmti)->RawMonitorWait(jvmti, probe.monitor, has_hadoop || has_heap ? POLL_MS : 0);
        probe.woken = false;
        last = probe.dying;
        (*jvmti)->RawMonitorExit(jvmti, probe.monitor);
    }
    set_and_notify(jvmti, &probe.polling, false);
}

/* In the system's group, where an application that counts or joins its own threads does not meet it. */
static jthread make_thread(jvmtiEnv *jvmti, JNIEnv *jni) {
    jclass class = find_class(jni, "java/lang/Thread");
    jmethodID constructor = find_method(jni, class, "<init>", "(Ljava/lang/ThreadGroup;Ljava/lang/String;)V");
    jstring name = (*jni)->NewStringUTF(jni, "proctally probe");
    jint count;
    jthreadGroup *groups;
    if (threw(jni) || !constructor ||
        (*jvmti)->GetTopThreadGroups(jvmti, &count, &groups) != JVMTI_ERROR_NONE)
        return NULL;
    jthread thread = (*jni)->NewObject(jni, class, constructor, groups[0], name);
    (*jvmti)->Deallocate(jvmti, (unsigned char *)groups);
    return threw(jni) ? NULL : thread;
}

static void consider_loaded_classes(jvmtiEnv *jvmti, JNIEnv *jni, bool skip_past) {
    jint count;
    jclass *classes;
    if ((*jvmti)->GetLoadedClasses(jvmti, &count, &classes) != JVMTI_ERROR_NONE)
        return;
    (*jni)->EnsureLocalCapacity(jni, count + LOCAL_REFERENCES); /* or -Xcheck:jni complains */
    threw(jni);
    for (jint i = 0; i < count; i++) {
        hadoop_consider(jvmti, jni, classes[i], skip_past);
        (*jni)->DeleteLocalRef(jni, classes[i]);
    }
    (*jvmti)->Deallocate(jvmti, (unsigned char *)classes);
}

static bool start(jvmtiEnv *jvmti, JNIEnv *jni, bool attached, bool skip_past) {
    (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, JVMTI_EVENT_VM_DEATH, NULL);
    (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, JVMTI_EVENT_CLASS_PREPARE, NULL);
    consider_loaded_classes(jvmti, jni, skip_past);
    heap_start(jvmti, jni, attached && !skip_past);

    jthread thread = make_thread(jvmti, jni);
    set_and_notify(jvmti, &probe.polling, true);
    if (thread && (*jvmti)->RunAgentThread(jvmti, thread, poll_until_death, NULL,
                                           JVMTI_THREAD_NORM_PRIORITY) == JVMTI_ERROR_NONE)
        return true;
    threw(jni);
    set_and_notify(jvmti, &probe.polling, false);
    return false;
}

static void JNICALL on_init(jvmtiEnv *jvmti, JNIEnv *jni, IGNORED jthread thread) {
    start(jvmti, jni, false, false);
}

static void JNICALL on_class(jvmtiEnv *jvmti, JNIEnv *jni, IGNORED jthread thread, jclass class) {
    if (hadoop_consider(jvmti, jni, class, false))
        set_and_notify(jvmti, &probe.woken, true);
}

/* This comes after the shutdown hooks, so what they flush is counted. */
static void JNICALL on_death(jvmtiEnv *jvmti, IGNORED JNIEnv *jni) {
    set_and_notify(jvmti, &probe.dying, true);
    uint64_t began_ns = worker_clock_ns(CLOCK_MONOTONIC);
    (*jvmti)->RawMonitorEnter(jvmti, probe.monitor);
    for (jlong waited_ms = 0; probe.polling && waited_ms < LAST_POLL_MAX_MS;
         waited_ms = (jlong)((worker_clock_ns(CLOCK_MONOTONIC) - began_ns) / 1000000))
        (*jvmti)->RawMonitorWait(jvmti, probe.monitor, LAST_POLL_MAX_MS - waited_ms);
    (*jvmti)->RawMonitorExit(jvmti, probe.monitor);
}

/* A JVM can be attached to before it has finished starting, and says "detached" until then. */
static jvmtiEnv *await_environment(JavaVM *vm) {
    jvmtiEnv *jvmti;
    for (int waited_ms = 0; waited_ms < LIVE_WAIT_MS; waited_ms += LIVE_POLL_MS) {
        jint r = (*vm)->GetEnv(vm, (void **)&jvmti, JVMTI_VERSION_1_0);
        if (r != JNI_EDETACHED)
            return r == JNI_OK ? jvmti : NULL;
        usleep(LIVE_POLL_MS * 1000);
    }
    return NULL;
}

static jvmtiEnv *connect_to(JavaVM *vm) {
    static const jvmtiEventCallbacks callbacks = {
        .VMInit = on_init,
        .VMDeath = on_death,
        .ClassPrepare = on_class,
        .GarbageCollectionStart = heap_on_pause,
        .GarbageCollectionFinish = heap_on_resume,
    };
    jvmtiEnv *jvmti = await_environment(vm);
    bool ready = jvmti &&
                 (*jvmti)->CreateRawMonitor(jvmti, "proctally", &probe.monitor) == JVMTI_ERROR_NONE &&
                 (*jvmti)->SetEventCallbacks(jvmti, &callbacks, sizeof(callbacks)) == JVMTI_ERROR_NONE;
    return ready ? jvmti : NULL;
}

/* Any other result would stop the JVM from starting. */
JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, IGNORED char *options, IGNORED void *reserved) {
    jvmtiEnv *jvmti = is_first_load() ? connect_to(vm) : NULL;
    if (jvmti)
        (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, JVMTI_EVENT_VM_INIT, NULL);
    return JNI_OK;
}

JNIEXPORT jint JNICALL Agent_OnAttach(JavaVM *vm, char *options, IGNORED void *reserved) {
    if (!is_first_load())
        return JNI_OK;
    jvmtiEnv *jvmti = connect_to(vm);
    JNIEnv *jni;
    bool skip_past = options && strcmp(options, JVM_PROBE_SKIP_PAST) == 0;
    if (!jvmti || (*vm)->GetEnv(vm, (void **)&jni, JNI_VERSION_1_6) != JNI_OK)
        return JNI_ERR;
    return start(jvmti, jni, true, skip_past) ? JNI_OK : JNI_ERR;
}
