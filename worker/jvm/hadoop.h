/* Hadoop's statistics for each scheme, from every class loader that has its FileSystem class. */
#pragma once

#include "worker/jvm/calls.h"

/* Remembers the class if it is Hadoop's FileSystem, and says so. With `skip_past`, what it has counted until
 * the next poll is left out. Safe from any thread. */
bool hadoop_consider(jvmtiEnv *jvmti, JNIEnv *jni, jclass class, bool skip_past);

/* Publishes the growth since the last call. Returns whether there is anything to poll. For one thread.
 * Unless a `last` poll succeeds before the process ends, the agent marks Hadoop's counts as approximate. */
bool hadoop_poll(jvmtiEnv *jvmti, JNIEnv *jni, bool last);
