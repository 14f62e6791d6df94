#include "worker/jvm/hadoop.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "worker/lib/for_probes.h"

#define FILE_SYSTEM "Lorg/apache/hadoop/fs/FileSystem;"

enum {
    BYTES_READ,
    BYTES_WRITTEN,
    READ_OPS, /* from here on they are 32 bits wide, and wrap */
    LARGE_READ_OPS,
    WRITE_OPS,
    FIGURES
};

static const char *const getters[FIGURES] = {"getBytesRead", "getBytesWritten", "getReadOps",
                                             "getLargeReadOps", "getWriteOps"};

/* One FileSystem.Statistics. Several can have one scheme, and then share its series. */
struct statistics {
    jweak object;
    jmethodID getters[FIGURES];
    proctally_scheme *scheme;
    uint64_t last[FIGURES];
    struct statistics *next;
};

/* One class loader's FileSystem. The references are weak, so that the loader can still be unloaded. */
struct hadoop {
    jweak class;
    bool skip_past;
    struct statistics *statistics;
    struct hadoop *next;
};

/* Any thread may add at the head. Only the polling thread changes the rest. */
static struct hadoop *hadoops;
static pthread_mutex_t head_lock = PTHREAD_MUTEX_INITIALIZER;

static void show_progress(void) {
    static unsigned steps;
    proctally_gauge_set(probe_undercount_get(SHM_UNDERCOUNT_HADOOP_POLL),
                        __atomic_add_fetch(&steps, 1, __ATOMIC_RELAXED));
}

static bool is_file_system(jvmtiEnv *jvmti, jclass class) {
    char *signature;
    if ((*jvmti)->GetClassSignature(jvmti, class, &signature, NULL) != JVMTI_ERROR_NONE)
        return false;
    bool same = strcmp(signature, FILE_SYSTEM) == 0;
    (*jvmti)->Deallocate(jvmti, (unsigned char *)signature);
    return same;
}

bool hadoop_consider(jvmtiEnv *jvmti, JNIEnv *jni, jclass class, bool skip_past) {
    if (!is_file_system(jvmti, class))
        return false;
    jweak weak = (*jni)->NewWeakGlobalRef(jni, class);
    if (threw(jni))
        return false;

    /* An attach can see a class twice: as it is prepared, and among those that are loaded. */
    pthread_mutex_lock(&head_lock);
    struct hadoop *known = hadoops;
    while (known && !(*jni)->IsSameObject(jni, known->class, class))
        known = known->next;
    struct hadoop *added = known ? NULL : malloc(sizeof(*added));
    if (added) {
        *added = (struct hadoop){weak, skip_past, NULL, hadoops};
        hadoops = added;
    }
    pthread_mutex_unlock(&head_lock);
    if (!added)
        (*jni)->DeleteWeakGlobalRef(jni, weak);
    show_progress();
    return true;
}

static struct statistics *statistics_add(JNIEnv *jni, struct hadoop *hadoop, jobject object) {
    struct statistics added = {.next = hadoop->statistics};
    jclass class = (*jni)->GetObjectClass(jni, object);
    for (int i = 0; i < FIGURES; i++)
        if (!(added.getters[i] = find_method(jni, class, getters[i], i < READ_OPS ? "()J" : "()I")))
            return NULL;

    added.object = (*jni)->NewWeakGlobalRef(jni, object);
    struct statistics *kept = threw(jni) ? NULL : malloc(sizeof(*kept));
    if (kept) {
        *kept = added;
        hadoop->statistics = kept;
    }
    return kept;
}

static proctally_scheme *scheme_of(JNIEnv *jni, jobject object) {
    jstring text = call_object(jni, object, "getScheme", "()Ljava/lang/String;");
    const char *name = text ? (*jni)->GetStringUTFChars(jni, text, NULL) : NULL;
    if (threw(jni) || !name)
        return NULL;
    proctally_scheme *scheme = proctally_scheme_get_from(name, "hadoop");
    (*jni)->ReleaseStringUTFChars(jni, text, name);
    return scheme;
}

/* A reset takes the object's monitor too, so it cannot fall between two of the figures. */
static bool statistics_read(JNIEnv *jni, const struct statistics *statistics, jobject object, uint64_t *ret) {
    bool failed = (*jni)->MonitorEnter(jni, object) != JNI_OK;
    if (threw(jni) || failed)
        return false;
    for (int i = 0; i < FIGURES && !failed; i++) {
        ret[i] = i < READ_OPS ? (uint64_t)(*jni)->CallLongMethod(jni, object, statistics->getters[i])
                              : (uint32_t)(*jni)->CallIntMethod(jni, object, statistics->getters[i]);
        failed = threw(jni);
    }
    (*jni)->MonitorExit(jni, object);
    return !failed;
}

/* Negative if the figure fell, which a wrap is not. */
static int64_t growth_of(int figure, uint64_t now, uint64_t last) {
    return figure < READ_OPS ? (int64_t)(now - last) : (int32_t)(now - last);
}

static void statistics_publish(const struct statistics *statistics, const uint64_t *now) {
    bool cleared = false;
    for (int i = 0; i < FIGURES; i++)
        cleared |= growth_of(i, now[i], statistics->last[i]) < 0;
    uint64_t growth[FIGURES];
    for (int i = 0; i < FIGURES; i++) {
        int64_t signed_growth = growth_of(i, now[i], cleared ? 0 : statistics->last[i]);
        growth[i] = signed_growth > 0 ? (uint64_t)signed_growth : 0;
    }
    proctally_scheme_read(statistics->scheme, growth[BYTES_READ], growth[READ_OPS]);
    proctally_scheme_write(statistics->scheme, growth[BYTES_WRITTEN], growth[WRITE_OPS]);
    proctally_scheme_large_read(statistics->scheme, growth[LARGE_READ_OPS]);
}

static bool poll_statistics(JNIEnv *jni, struct hadoop *hadoop, jobject object) {
    struct statistics *statistics = hadoop->statistics;
    while (statistics && !(*jni)->IsSameObject(jni, statistics->object, object))
        statistics = statistics->next;
    uint64_t now[FIGURES];
    if (!statistics)
        statistics = statistics_add(jni, hadoop, object);
    if (!statistics || !statistics_read(jni, statistics, object, now))
        return false;
    /* The series come after the first reading: once a report shows them, nothing more is left out. */
    if (!statistics->scheme)
        statistics->scheme = scheme_of(jni, object);
    if (!hadoop->skip_past)
        statistics_publish(statistics, now);
    memcpy(statistics->last, now, sizeof(now));
    return true;
}

/* Returns whether every figure was read. Looking up a method would initialise the class, on the wrong thread
 * and before the application is ready. */
static bool poll_class(jvmtiEnv *jvmti, JNIEnv *jni, struct hadoop *hadoop, jclass class) {
    jint status = 0;
    bool whole = true;
    (*jvmti)->GetClassStatus(jvmti, class, &status);
    if (status & JVMTI_CLASS_STATUS_INITIALIZED) {
        jobject list = call_static(jni, class, "getAllStatistics", "()Ljava/util/List;");
        jobjectArray all = call_object(jni, list, "toArray", "()[Ljava/lang/Object;");
        if (!all)
            return false;
        for (jsize i = 0; i < (*jni)->GetArrayLength(jni, all); i++) {
            if ((*jni)->PushLocalFrame(jni, LOCAL_REFERENCES) != JNI_OK) {
                threw(jni);
                return false;
            }
            whole &= poll_statistics(jni, hadoop, (*jni)->GetObjectArrayElement(jni, all, i));
            (*jni)->PopLocalFrame(jni, NULL);
        }
    }
    hadoop->skip_past = false;
    return whole;
}

static void hadoop_remove(JNIEnv *jni, struct hadoop *hadoop) {
    pthread_mutex_lock(&head_lock);
    struct hadoop **link = &hadoops;
    while (*link != hadoop)
        link = &(*link)->next;
    *link = hadoop->next;
    pthread_mutex_unlock(&head_lock);

    for (struct statistics *statistics = hadoop->statistics, *next; statistics; statistics = next) {
        next = statistics->next;
        (*jni)->DeleteWeakGlobalRef(jni, statistics->object);
        free(statistics);
    }
    (*jni)->DeleteWeakGlobalRef(jni, hadoop->class);
    free(hadoop);
}

static struct hadoop *first_hadoop(void) {
    pthread_mutex_lock(&head_lock);
    struct hadoop *first = hadoops;
    pthread_mutex_unlock(&head_lock);
    return first;
}

bool hadoop_poll(jvmtiEnv *jvmti, JNIEnv *jni, bool last) {
    struct hadoop *hadoop = first_hadoop();
    bool any = hadoop, whole = true;
    while (hadoop && (*jni)->PushLocalFrame(jni, LOCAL_REFERENCES) == JNI_OK) {
        struct hadoop *next = hadoop->next;
        jclass class = (*jni)->NewLocalRef(jni, hadoop->class);
        if (class)
            whole &= poll_class(jvmti, jni, hadoop, class);
        else
            hadoop_remove(jni, hadoop);
        (*jni)->PopLocalFrame(jni, NULL);
        hadoop = next;
    }
    threw(jni);
    if (!any || !whole || hadoop)
        return any;
    if (last || !first_hadoop())
        proctally_gauge_set(probe_undercount_get(SHM_UNDERCOUNT_HADOOP_POLL), NAN);
    else
        show_progress();
    return true;
}
