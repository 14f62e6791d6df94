#include "core/base/clock.h"
#include "core/http/batch.h"
#include "core/http/url.h"
#include "tests/unit/unit.h"

TEST(waits_double_with_jitter_and_obey_the_server) {
    struct backoff backoff = {0}, other = {0};
    bool differed = false;
    for (int64_t i = 0, most_ms = 200; i < 100; i++, most_ms = MIN(2 * most_ms, 20000)) {
        backoff_fail(&backoff, 0, 0);
        backoff_fail(&other, 0, 0);
        assert_in_range(backoff.next_ns / NS_PER_MS, most_ms / 2, most_ms);
        differed |= backoff.next_ns != other.next_ns;
    }
    assert_true(differed);
    backoff_fail(&backoff, 90 * NS_PER_S, 0);
    backoff_hurry(&backoff);
    assert_int_equal(backoff.next_ns, 90 * NS_PER_S);
}

/* Stands in for a server that takes no request with item 0 in it. */
static enum push_outcome refuse_first_item(void *log, struct batch_request *request) {
    buffer_printf(log, "%zu+%zu ", request->first, request->count);
    return request->first == 0 ? PUSH_TOO_LARGE : PUSH_ACCEPTED;
}

static void log_refusal(void *log, UNUSED const struct batch_request *request, bool accepted) {
    buffer_puts(log, accepted ? "" : "refused ");
}

TEST(an_item_that_is_too_large_splits_only_its_own_request) {
    CLEANUP(batch_sender_done) struct batch_sender sender;
    CLEANUP(buffer_done) struct buffer log = {0};
    batch_sender_init(&sender, &(struct http_options){0}, -1, 4);
    struct batch batch = {10, refuse_first_item, log_refusal, &log};
    assert_int_equal(batch_send(&sender, &batch, &(struct backoff){0}, NULL), PUSH_ACCEPTED);
    assert_string_equal(log.data, "0+4 0+2 0+1 refused 1+1 2+1 3+1 4+4 8+2 ");
}

TEST(urls_keep_their_prefix_and_lose_their_secrets) {
    CLEANUP_FREE char *joined = url_join("https://host/prefix/?tenant=a", "/v1/push");
    CLEANUP_FREE char *shown = url_redact("https://user:p@ss@host:1/a@b?key=secret");
    assert_string_equal(joined, "https://host/prefix/v1/push?tenant=a");
    assert_string_equal(shown, "https://host:1/a@b");
    assert_int_equal(url_check(&(const char *){"http://user:pass/word@host"}, NULL), -EINVAL);
    assert_int_equal(url_check(&(const char *){"http://user:pass@[::1]:9788/a:b"}, NULL), 0);
    assert_int_equal(url_check(&(const char *){"http://[::1]"}, NULL), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(waits_double_with_jitter_and_obey_the_server),
        cmocka_unit_test(an_item_that_is_too_large_splits_only_its_own_request),
        cmocka_unit_test(urls_keep_their_prefix_and_lose_their_secrets),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
