#include "sink/forward/protocol.h"

#include "core/format/otlp/otlp.h"
#include "core/format/prometheus/remote_write.h"
#include "core/http/otlp.h"

static enum push_outcome send_remote_write(struct forward_request *forward) {
    CLEANUP(buffer_done) struct buffer body = {0};
    if (remote_write_compress(forward->message, &body, &forward->request->error) < 0)
        return PUSH_FAILED;
    return batch_request_send(forward->request,
                              &(struct http_request){"POST", forward->url, remote_write_headers, &body});
}

static enum push_outcome send_otlp(struct forward_request *forward) {
    struct batch_request *request = forward->request;
    struct otlp_remark remark;
    enum push_outcome outcome = otlp_send(request, forward->url, forward->message, &remark);
    /* A wrong token or path must not cost the totals of the workers that end meanwhile. */
    if (outcome == PUSH_REFUSED && push_outcome_of(request->response.status) == PUSH_DENIED)
        return PUSH_DENIED;
    forward->rejected_samples = remark.rejected_points;
    forward->remarked = *remark.text;
    if (forward->remarked)
        error_format(&request->error, 0, "%s", remark.text);
    return outcome;
}

const struct forward_protocol forward_remote_write = {"remote write", "forwarded", NULL, remote_write_add,
                                                      send_remote_write};

const struct forward_protocol forward_otlp = {"the OTLP receiver", "forwarded-otlp", otlp_complete, otlp_add,
                                              send_otlp};
