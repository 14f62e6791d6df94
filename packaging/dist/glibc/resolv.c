/* glibc 2.28 has these in libresolv under other names, which <resolv.h> gives as macros. They are apart from
 * libc.c so that only libcurl's dependencies load libresolv. */
#include <resolv.h>

#undef dn_expand
#undef res_nsearch
#undef res_query

int dn_expand(const unsigned char *message, const unsigned char *end, const unsigned char *name, char *ret,
              int size) {
    return __dn_expand(message, end, name, ret, size);
}

int res_nsearch(res_state state, const char *name, int class, int type, unsigned char *ret, int size) {
    return __res_nsearch(state, name, class, type, ret, size);
}

int res_query(const char *name, int class, int type, unsigned char *ret, int size) {
    return __res_query(name, class, type, ret, size);
}
