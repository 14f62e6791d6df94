#include "core/base/units.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "core/base/clock.h"

#define DIGITS "0123456789"
#define DECIMALS_MAX 12

/* In Kubernetes "m" means a thousandth, and its tools print some amounts of memory that way. Any such amount
 * of a megabyte or more would be at least this many MiB, which no host has. */
#define MEBIBYTES_DOUBTED 1000000000

/* digits / divisor. Read by hand, because strtod rounds, follows the locale, and takes "0x1p3" and "nan". */
struct decimal {
    __int128 digits;
    int64_t divisor;
};

static const struct duration_unit {
    const char *names[6];
    int64_t ns;
} duration_units[] = {
    {{"ns"}, 1},
    {{"us", "µs"}, NS_PER_US},
    {{"ms", "msec"}, NS_PER_MS},
    {{"s", "sec", "secs", "second", "seconds"}, NS_PER_S},
    {{"m", "min", "mins", "minute", "minutes"}, 60 * NS_PER_S},
    {{"h", "hr", "hour", "hours"}, 3600 * NS_PER_S},
    {{"d", "day", "days"}, 86400 * NS_PER_S},
    {{"w", "week", "weeks"}, 604800 * NS_PER_S},
};

/* Moves the cursor past a number and the spaces around it. Returns false if there is none. */
static bool read_decimal(const char **cursor, struct decimal *ret) {
    const char *at = *cursor + strspn(*cursor, " ");
    size_t whole = strspn(at, DIGITS), decimals = at[whole] == '.' ? strspn(at + whole + 1, DIGITS) : 0;
    *ret = (struct decimal){0, 1};
    for (size_t i = 0; i < whole; i++)
        ret->digits = MIN(ret->digits * 10 + (at[i] - '0'), (__int128)INT64_MAX + 1);
    for (size_t i = 0; i < MIN(decimals, DECIMALS_MAX); i++) {
        ret->digits = ret->digits * 10 + (at[whole + 1 + i] - '0');
        ret->divisor *= 10;
    }
    at += whole + (decimals > 0 ? decimals + 1 : 0);
    *cursor = at + strspn(at, " ");
    return whole + decimals > 0;
}

/* Adds number * unit, rounded, to *total. */
static int add_scaled(struct decimal number, int64_t unit, int64_t *total, const char *text,
                      struct error *error) {
    __int128 product;
    if (__builtin_mul_overflow(number.digits, unit, &product) ||
        __builtin_add_overflow(*total, product / number.divisor, total) ||
        __builtin_add_overflow(*total, product % number.divisor * 2 >= number.divisor, total))
        return error_set(error, -ERANGE, "\"%.64s\" is too large", text);
    return 0;
}

static int refuse(const char *text, const char *what, const char *examples, struct error *error) {
    return error_set(error, -EINVAL, "\"%.64s\" is %s%s; write it like %s", text,
                     *text == '-' ? "negative, so not " : "not ", what, examples);
}

static int64_t duration_unit_ns(const char *name, size_t length) {
    FOREACH (unit, duration_units, ELEMENTSOF(duration_units))
        for (const char *const *known = unit->names; *known; known++)
            if (strlen(*known) == length && memcmp(*known, name, length) == 0)
                return unit->ns;
    return 0;
}

int units_parse_duration(const char *text, int64_t *ret_ns, struct error *error) {
    int64_t total_ns = 0;
    const char *at = text;
    do {
        struct decimal number;
        bool first = at == text, found = read_decimal(&at, &number);
        if (found && first && !*at) {
            if (number.digits == 0)
                break;
            return error_set(error, -EINVAL, "a duration needs a unit; write %.32ss or %.32sms, say", text,
                             text);
        }
        size_t length = strcspn(at, DIGITS ". ");
        int64_t unit_ns = duration_unit_ns(at, length);
        if (!found || unit_ns == 0)
            return refuse(text, "a duration", "250ms, 10s, 5m, 1.5h or 7d", error);
        int r = add_scaled(number, unit_ns, &total_ns, text, error);
        if (r < 0)
            return r;
        at += length + strspn(at + length, " ");
    } while (*at);
    *ret_ns = total_ns;
    return 0;
}

static int64_t size_unit_bytes(const char *name) {
    static const char prefixes[] = "kmgtpe";
    if (!*name || strcasecmp(name, "b") == 0)
        return 1;
    const char *prefix = strchr(prefixes, *name | 0x20), *rest = name + 1;
    bool decimal = strcasecmp(rest, "b") == 0;
    if (!prefix || !(decimal || !*rest || strcasecmp(rest, "i") == 0 || strcasecmp(rest, "ib") == 0))
        return 0;
    int64_t bytes = 1;
    for (const char *step = prefixes; step <= prefix; step++)
        bytes *= decimal ? 1000 : 1024;
    return bytes;
}

/* The factor that an exponent stands for, as in 129e6, or 0. */
static int64_t size_exponent_bytes(const char *text) {
    size_t digits = (*text | 0x20) == 'e' ? strspn(text + 1, DIGITS) : 0;
    long exponent = digits > 0 && !text[1 + digits] ? strtol(text + 1, NULL, 10) : -1;
    int64_t bytes = exponent >= 0 && exponent <= 18;
    for (; bytes > 0 && exponent > 0; exponent--)
        bytes *= 10;
    return bytes;
}

int units_parse_size(const char *text, int64_t *ret_bytes, struct error *error) {
    struct decimal number;
    const char *at = text;
    int64_t unit = read_decimal(&at, &number) ? size_unit_bytes(at) ?: size_exponent_bytes(at) : 0;
    if (unit == 0 || (unit == 1 && number.digits % number.divisor != 0))
        return refuse(text, "a size", "512MiB, 1.5GiB or 4GB", error);
    if (strcmp(at, "m") == 0 && number.digits / number.divisor >= MEBIBYTES_DOUBTED)
        return error_set(
            error, -ERANGE,
            "\"%.64s\" would be %s, since m means MiB here; if it is from Kubernetes, where m means a "
            "thousandth of a byte, write %.0f",
            text, units_bytes((double)number.digits / (double)number.divisor * 0x1p20).text,
            ceil((double)number.digits / (double)number.divisor / 1000));
    *ret_bytes = 0;
    return add_scaled(number, unit, ret_bytes, text, error);
}

int units_parse_cores(const char *text, int64_t *ret_millicores, struct error *error) {
    struct decimal number;
    const char *at = text;
    if (!read_decimal(&at, &number) || (*at && strcmp(at, "m") != 0))
        return refuse(text, "a number of cores", "2, 0.5 or 500m", error);
    int64_t unit = *at ? 1 : 1000;
    if (number.digits * unit % number.divisor != 0)
        return error_set(error, -EINVAL, "\"%.64s\" is finer than a millicore (1m); round it", text);
    *ret_millicores = 0;
    return add_scaled(number, unit, ret_millicores, text, error);
}

int units_parse_percent(const char *text, double *ret_fraction, struct error *error) {
    struct decimal number;
    const char *at = text;
    if (!read_decimal(&at, &number) || strcmp(at, "%") != 0)
        return refuse(text, "a percentage", "20% or 2.5%", error);
    *ret_fraction = (double)number.digits / ((double)number.divisor * 100);
    return 0;
}

/* Three significant digits. */
static struct units_text with_unit(double amount, const char *unit) {
    struct units_text out;
    double size = fabs(amount);
    int decimals = size == 0 || size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2;
    if (size < 1e9)
        snprintf(out.text, sizeof(out.text), "%.*f %s", decimals, amount, unit);
    else
        snprintf(out.text, sizeof(out.text), "%.3g %s", amount, unit);
    return out;
}

struct units_text units_bytes(double bytes) {
    static const char *const names[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    size_t step = 0;
    for (; fabs(bytes) >= 1023.5 && step + 1 < ELEMENTSOF(names); step++)
        bytes /= 1024;
    if (step > 0)
        return with_unit(bytes, names[step]);
    struct units_text out;
    snprintf(out.text, sizeof(out.text), "%.0f B", bytes);
    return out;
}

struct units_text units_duration(double ns) {
    double size = fabs(ns);
    if (size > 0 && size < 999.5e6)
        return size < 999.5e3 ? with_unit(ns / 1e3, "us") : with_unit(ns / 1e6, "ms");
    if (size < 59.95e9 || !(size < 1e25))
        return with_unit(ns / 1e9, "s");

    struct units_text out;
    const char *sign = ns < 0 ? "-" : "";
    int64_t seconds = llround(size / 1e9), minutes = (seconds + 30) / 60, hours = (minutes + 30) / 60;
    if (seconds < 3600)
        snprintf(out.text, sizeof(out.text), "%s%dm %02ds", sign, (int)(seconds / 60), (int)(seconds % 60));
    else if (minutes < 48 * 60)
        snprintf(out.text, sizeof(out.text), "%s%dh %02dm", sign, (int)(minutes / 60), (int)(minutes % 60));
    else
        snprintf(out.text, sizeof(out.text), "%s%" PRId64 "d %02dh", sign, hours / 24, (int)(hours % 24));
    return out;
}

struct units_text units_count(int64_t count) {
    char plain[24];
    int length = snprintf(plain, sizeof(plain), "%" PRId64, count);
    struct units_text out = {0};
    char *end = out.text;
    for (int i = 0; i < length; i++) {
        if (i > (count < 0) && (length - i) % 3 == 0)
            *end++ = ',';
        *end++ = plain[i];
    }
    return out;
}
