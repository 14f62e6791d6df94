/* A moment as people read it: in their own zone, which is always named. */
#pragma once

#include <stdint.h>

enum local_time_form {
    LOCAL_TIME_MINUTES,      /* "2026-12-25 18:35 CET" */
    LOCAL_TIME_SECONDS,      /* "2026-12-25 18:35:57 CET" */
    LOCAL_TIME_MILLISECONDS, /* "2026-12-25 18:35:57.250 CET" */
};

/* Returned by value, so that local_time_show(...).text can be an argument of printf. */
struct local_time_text {
    char text[64];
};

/* `time_ms` is Unix time. One that the calendar cannot hold gives "?". */
struct local_time_text local_time_show(int64_t time_ms, enum local_time_form form);
