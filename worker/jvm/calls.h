#pragma once

#include <jvmti.h>
#include <stdbool.h>

/* More than any one step of the probe makes. */
#define LOCAL_REFERENCES 16

/* Did the last JNI call throw? The exception is dropped: the application must never see one of ours. */
static inline bool threw(JNIEnv *jni) {
    if (!(*jni)->ExceptionCheck(jni))
        return false;
    (*jni)->ExceptionClear(jni);
    return true;
}

/* These yield NULL for a NULL class and for a missing method, so that lookups can follow one another. */
static inline jclass find_class(JNIEnv *jni, const char *name) {
    jclass class = (*jni)->FindClass(jni, name);
    return threw(jni) ? NULL : class;
}

static inline jmethodID find_method(JNIEnv *jni, jclass class, const char *name, const char *signature) {
    jmethodID method = class ? (*jni)->GetMethodID(jni, class, name, signature) : NULL;
    return threw(jni) ? NULL : method;
}

/* Calls a static method that takes nothing and returns an object. NULL on any failure. */
static inline jobject call_static(JNIEnv *jni, jclass class, const char *name, const char *signature) {
    jmethodID method = class ? (*jni)->GetStaticMethodID(jni, class, name, signature) : NULL;
    if (threw(jni) || !method)
        return NULL;
    jobject result = (*jni)->CallStaticObjectMethod(jni, class, method);
    return threw(jni) ? NULL : result;
}

/* Likewise, for an object's method. */
static inline jobject call_object(JNIEnv *jni, jobject object, const char *name, const char *signature) {
    jmethodID method = object ? find_method(jni, (*jni)->GetObjectClass(jni, object), name, signature) : NULL;
    jobject result = method ? (*jni)->CallObjectMethod(jni, object, method) : NULL;
    return threw(jni) ? NULL : result;
}
