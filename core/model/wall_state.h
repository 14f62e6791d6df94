/* The states of `wall_ns`. docs/waits.md says what each means. */
#pragma once

enum wall_state {
    WALL_RUNNING,
    WALL_CPU_WAIT,
    WALL_GC,
    WALL_STOPPED,
    WALL_THROTTLED,
    WALL_DISK,
    WALL_NETWORK,
    WALL_PIPE,
    WALL_LOCK,
    WALL_SLEEP,
    WALL_OTHER,
    WALL_STATES,
};

#define WALL_SERIES "wall_ns"

/* The whole key, as in wall_ns{state="cpu_wait"}. */
static inline const char *wall_state_key(enum wall_state state) {
#define KEY(name) WALL_SERIES "{state=\"" name "\"}"
    static const char *const keys[WALL_STATES] = {
        [WALL_RUNNING] = KEY("running"), [WALL_CPU_WAIT] = KEY("cpu_wait"),   [WALL_GC] = KEY("gc"),
        [WALL_STOPPED] = KEY("stopped"), [WALL_THROTTLED] = KEY("throttled"), [WALL_DISK] = KEY("disk"),
        [WALL_NETWORK] = KEY("network"), [WALL_PIPE] = KEY("pipe"),           [WALL_LOCK] = KEY("lock"),
        [WALL_SLEEP] = KEY("sleep"),     [WALL_OTHER] = KEY("other"),
    };
#undef KEY
    return keys[state];
}
