#include "core/format/text/local_time.h"

#include <stdio.h>
#include <time.h>

struct local_time_text local_time_show(int64_t time_ms, enum local_time_form form) {
    struct local_time_text shown = {"?"};
    char clock[32], fraction[8] = "", zone[16] = "";
    struct tm local;
    if (time_ms < 0 || !localtime_r(&(time_t){time_ms / 1000}, &local) ||
        !strftime(clock, sizeof(clock), form == LOCAL_TIME_MINUTES ? "%F %R" : "%F %T", &local))
        return shown;
    if (form == LOCAL_TIME_MILLISECONDS)
        snprintf(fraction, sizeof(fraction), ".%03d", (int)(time_ms % 1000));
    if (!strftime(zone, sizeof(zone), "%Z", &local))
        strftime(zone, sizeof(zone), "%z", &local);
    snprintf(shown.text, sizeof(shown.text), "%s%s %s", clock, fraction, zone);
    return shown;
}
