#include "core/http/client.h"

#include <assert.h>

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#include <jansson.h>
#include <poll.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/library.h"
#include "core/base/text.h"
#include "core/http/reply.h"

#define CONNECT_TIMEOUT_S 10L
#define SILENCE_TIMEOUT_S 15L
#define REQUEST_TIMEOUT_S 1800L
#define REPLY_BYTES_DEFAULT (4 << 20)
#define RETRY_AFTER_MAX_S 3600

// clang-format off
#define CURL_FUNCTIONS(X) \
    X(global_init) X(getdate) X(slist_append) X(slist_free_all) \
    X(easy_init) X(easy_reset) X(easy_setopt) X(easy_getinfo) X(easy_strerror) X(easy_cleanup) \
    X(multi_init) X(multi_add_handle) X(multi_perform) X(multi_poll) X(multi_info_read) \
    X(multi_remove_handle) X(multi_cleanup)
// clang-format on
#define AS_POINTER(name) __typeof__(curl_##name) *(name);
#define AS_SYMBOL(name) "curl_" #name,

static struct { CURL_FUNCTIONS(AS_POINTER) } curl;

static struct library libcurl = {"libcurl.so.4", (const char *const[]){CURL_FUNCTIONS(AS_SYMBOL) NULL},
                                 &curl};

struct http_client {
    struct http_options options;
    int cancel_fd;
    struct buffer token, password;
    CURL *easy;
    CURLM *multi; /* holds the kept connection, and lets a request wait on cancel_fd too */
};

void http_response_done(struct http_response *response) {
    assert(response);
    buffer_done(&response->body);
}

void http_response_explain(const struct http_response *response, struct error *error) {
    assert(response);
    json_t *object = json_loadb(response->body.data, response->body.length, 0, NULL);
    const char *words = json_string_value(json_object_get(object, "error")) ?: response->body.data;
    int length = *words == '<' ? 0 : (int)MIN(strcspn(words, "\r\n"), 250);
    const char *remedy = "";
    /* A sink's 403 is for a sound token of the wrong kind, and its words name the right one. */
    bool has_remedy = response->status == 403 && strstr(words, "; use the ");
    if (response->status == 401 || (response->status == 403 && !has_remedy))
        remedy = " (check the token or password)";
    else if (response->status == 404 || response->status == 405 || response->status / 100 == 3)
        remedy = " (check the URL)";
    error_format(error, 0, "HTTP %d%s%.*s%s", response->status, length ? ": " : "", length, words, remedy);
    json_decref(object);
}

struct http_client *http_client_new(const struct http_options *options, int cancel_fd) {
    assert(options);
    struct http_client *client = NEW(struct http_client);
    http_options_copy(&client->options, options);
    client->cancel_fd = cancel_fd;
    return client;
}

void http_client_free(struct http_client *client) {
    if (!client)
        return;
    if (client->easy) {
        curl.easy_cleanup(client->easy);
        curl.multi_cleanup(client->multi);
    }
    http_options_done(&client->options);
    buffer_done(&client->token);
    buffer_done(&client->password);
    free(client);
}

static void initialize_curl(void) {
    curl.global_init(CURL_GLOBAL_DEFAULT);
}

static int start(struct http_client *client, struct error *error) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int r = library_load(&libcurl, error);
    if (r < 0)
        return r;
    pthread_once(&once, initialize_curl);
    if (!client->easy) {
        client->multi = xcheck(curl.multi_init());
        client->easy = xcheck(curl.easy_init());
    }
    return 0;
}

/* A secret that came through a pipe, as from <(command), cannot be read again and is kept. */
static int refresh_secret(const char *path, struct buffer *secret, struct error *error) {
    struct stat status;
    if (!path || (secret->length > 0 && (stat(path, &status) < 0 || !S_ISREG(status.st_mode))))
        return 0;
    buffer_truncate(secret, 0);
    return http_read_secret(path, secret, error);
}

static void add_header(struct curl_slist **headers, const char *line) {
    *headers = xcheck(curl.slist_append(*headers, line));
}

static struct curl_slist *list_headers(const struct http_client *client, const struct http_request *request) {
    struct curl_slist *headers = NULL;
    add_header(&headers, "Expect:"); /* waiting for "100 Continue" would cost a round trip */
    for (const char *const *line = request->headers; line && *line; line++)
        add_header(&headers, *line);
    if (client->token.length > 0) {
        CLEANUP_FREE char *line = xasprintf("Authorization: Bearer %s", client->token.data);
        add_header(&headers, line);
    }
    FOREACH (header, client->options.headers.items, client->options.headers.count) {
        CLEANUP_FREE char *line = xasprintf("%s: %s", header->key, header->value);
        add_header(&headers, line);
    }
    return headers;
}

/* libcurl knows only where the system that built it keeps the trusted authorities. The tarball's is from
 * Debian, and runs on other systems too. Returns NULL to leave the choice to libcurl. */
static const char *find_host_authorities(void) {
    static const char *const elsewhere[] = {
        "/etc/pki/tls/certs/ca-bundle.crt",                  /* RHEL and its kin */
        "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", /* newer Fedora */
        "/etc/ssl/ca-bundle.pem",                            /* SUSE */
    };
    if (access("/etc/ssl/certs/ca-certificates.crt", F_OK) == 0)
        return NULL;
    for (size_t i = 0; i < ELEMENTSOF(elsewhere); i++)
        if (access(elsewhere[i], F_OK) == 0)
            return elsewhere[i];
    return NULL;
}

static void set_connection(struct http_client *client) {
    const struct http_options *options = &client->options;
    CURL *easy = client->easy;
    curl.easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl.easy_setopt(easy, CURLOPT_USERAGENT, "proctally/" PROCTALLY_VERSION);
    curl.easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    curl.easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, CONNECT_TIMEOUT_S);
    curl.easy_setopt(easy, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl.easy_setopt(easy, CURLOPT_LOW_SPEED_TIME, SILENCE_TIMEOUT_S);
    curl.easy_setopt(easy, CURLOPT_TIMEOUT, REQUEST_TIMEOUT_S);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
    curl.easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L); /* giving up does not wait for a stuck name lookup */
#endif
    if (options->username) {
        curl.easy_setopt(easy, CURLOPT_USERNAME, options->username);
        curl.easy_setopt(easy, CURLOPT_PASSWORD, client->password.data);
    }
    const char *ca_file = options->ca_file ?: find_host_authorities();
    if (ca_file) {
        curl.easy_setopt(easy, CURLOPT_CAINFO, ca_file);
        curl.easy_setopt(easy, CURLOPT_CAPATH, NULL);
    }
    curl.easy_setopt(easy, CURLOPT_SSLCERT, options->cert_file);
    curl.easy_setopt(easy, CURLOPT_SSLKEY, options->key_file);
    /* Without a passphrase to try, OpenSSL would ask for one at the worker's terminal. */
    curl.easy_setopt(easy, CURLOPT_KEYPASSWD, "");
}

static void set_reply(CURL *easy, struct reply *reply) {
    curl.easy_setopt(easy, CURLOPT_HEADERFUNCTION, reply_take_header);
    curl.easy_setopt(easy, CURLOPT_HEADERDATA, reply);
    curl.easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L); /* a proxy's are not the reply's */
    curl.easy_setopt(easy, CURLOPT_WRITEFUNCTION, reply_take_body);
    curl.easy_setopt(easy, CURLOPT_WRITEDATA, reply);
    curl.easy_setopt(easy, CURLOPT_MAXFILESIZE_LARGE, (curl_off_t)reply->bytes_max);
}

static bool is_cancelled(const struct http_client *client) {
    return poll(&(struct pollfd){client->cancel_fd, POLLIN}, 1, 0) > 0;
}

/* Returns CURLE_ABORTED_BY_CALLBACK when it is cancelled, or when the reply is late. */
static CURLcode transfer(struct http_client *client, struct reply *reply) {
    struct curl_waitfd cancel = {client->cancel_fd, CURL_WAIT_POLLIN};
    int running = 1, queued;
    curl_off_t sent_bytes = 0;
    curl.multi_add_handle(client->multi, client->easy);
    while (!is_cancelled(client) && curl.multi_perform(client->multi, &running) == CURLM_OK && running) {
        curl_off_t before_bytes = sent_bytes;
        curl.easy_getinfo(client->easy, CURLINFO_SIZE_UPLOAD_T, &sent_bytes);
        if (sent_bytes > before_bytes)
            reply_note_upload(reply);
        if (reply_is_late(reply))
            break;
        curl.multi_poll(client->multi, &cancel, client->cancel_fd >= 0, 1000, NULL);
    }
    const CURLMsg *message = curl.multi_info_read(client->multi, &queued);
    CURLcode code = message ? message->data.result : CURLE_ABORTED_BY_CALLBACK;
    curl.multi_remove_handle(client->multi, client->easy);
    return code;
}

/* A date is measured from the server's own Date, because our clock may be wrong by any amount. */
static int64_t read_retry_after_s(const char *value, time_t date_s) {
    if (*value >= '0' && *value <= '9')
        return strtoll(value, NULL, 10);
    return date_s > 0 ? curl.getdate(value, NULL) - date_s : 0;
}

static void read_status(CURL *easy, const struct reply *reply, struct http_response *response) {
    long status = 0;
    curl.easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &status);
    time_t date_s = curl.getdate(reply->date, NULL);
    int64_t retry_after_s = read_retry_after_s(reply->retry_after, date_s);
    response->status = (int)status;
    response->date_ms = date_s > 0 ? (int64_t)date_s * 1000 : 0;
    response->retry_after_ns = MIN(MAX(retry_after_s, 0), RETRY_AFTER_MAX_S) * NS_PER_S;
    buffer_append(&response->body, "", 0);
}

static const char *remedy_of(CURLcode code, const char *url) {
    if (code == CURLE_PEER_FAILED_VERIFICATION)
        return " (for a private authority, set ca_file or --ca-file)";
    if (code == CURLE_GOT_NOTHING && text_after(url, "http://"))
        return " (if the server uses TLS, the URL must start with https://)";
    return "";
}

int http_client_send(struct http_client *client, const struct http_request *request,
                     struct http_response *response, struct error *error) {
    assert(client);
    assert(request);
    assert(response);
    int r = start(client, error);
    if (r == 0)
        r = refresh_secret(client->options.token_file, &client->token, error);
    if (r == 0)
        r = refresh_secret(client->options.password_file, &client->password, error);
    if (r < 0)
        return r;

    CURL *easy = client->easy;
    char reason[CURL_ERROR_SIZE] = "";
    size_t bytes_max = request->reply_bytes_max ?: REPLY_BYTES_DEFAULT;
    struct reply reply = {&response->body, MIN(bytes_max, HTTP_REPLY_BYTES_MAX)};
    struct curl_slist *headers = list_headers(client, request);
    set_connection(client);
    set_reply(easy, &reply);
    curl.easy_setopt(easy, CURLOPT_URL, request->url);
    curl.easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request->method);
    curl.easy_setopt(easy, CURLOPT_HTTPHEADER, headers);
    curl.easy_setopt(easy, CURLOPT_ERRORBUFFER, reason);
    if (request->body) {
        curl.easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body->length);
        curl.easy_setopt(easy, CURLOPT_POSTFIELDS, request->body->data ?: "");
    }
    CURLcode code = transfer(client, &reply);
    read_status(easy, &reply, response);
    curl.easy_reset(easy);
    curl.slist_free_all(headers);

    /* A server may refuse a body that is still being sent, and hang up. Its answer stands. */
    if (code == CURLE_OK || response->status >= 400)
        return 0;
    if (code == CURLE_ABORTED_BY_CALLBACK && reply_is_late(&reply))
        return reply_explain_delay(&reply, error);
    if (code == CURLE_ABORTED_BY_CALLBACK)
        return error_set(error, -ECANCELED, "no answer in time");
    if (code == CURLE_WRITE_ERROR || code == CURLE_FILESIZE_EXCEEDED)
        return reply_explain_size(&reply, error);
    return error_set(error, code == CURLE_OPERATION_TIMEDOUT ? -ETIMEDOUT : -EIO, "%s%s",
                     *reason ? reason : curl.easy_strerror(code), remedy_of(code, request->url));
}
