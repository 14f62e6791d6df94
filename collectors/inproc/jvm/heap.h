/* GC pauses and heap, for a JVM that has no counter file. The agent reads them from that file otherwise. */
#pragma once

#include "collectors/inproc/jvm/calls.h"

/* Turns the two events below on, unless the JVM has a counter file. */
void heap_start(jvmtiEnv *jvmti, JNIEnv *jni);

/* Returns whether there is anything to poll. */
bool heap_poll(JNIEnv *jni);

void JNICALL heap_on_pause(jvmtiEnv *jvmti);
void JNICALL heap_on_resume(jvmtiEnv *jvmti);
