/* GC pauses and heap. Where the JVM has a counter file, they stand by in case the agent cannot read it. */
#pragma once

#include "worker/jvm/calls.h"

/* Turns the two events below on. `late` means that pauses which should count may have come before. */
void heap_start(jvmtiEnv *jvmti, JNIEnv *jni, bool late);

/* Returns whether there is anything to poll. */
bool heap_poll(JNIEnv *jni);

void JNICALL heap_on_pause(jvmtiEnv *jvmti);
void JNICALL heap_on_resume(jvmtiEnv *jvmti);
