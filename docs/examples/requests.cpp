// A worker's own counter, gauge and summary, from C++.
//   c++ requests.cpp $(pkg-config --cflags --libs proctally) -o requests
//   proctally run -- ./requests
#include <proctally.h>

#include <string>

int main() {
    const char *labels[] = {"route", "/search", nullptr};
    proctally_counter *requests = proctally_counter_get("requests", labels);
    proctally_gauge *queued = proctally_gauge_get("queued_requests", nullptr);
    proctally_summary *sizes = proctally_summary_get("reply_bytes", nullptr);
    proctally_describe("requests", "Requests served.");

    std::string reply;
    for (int left = 100; left > 0; left--) {
        proctally_gauge_set(queued, left);
        reply += "result\n";
        proctally_counter_add(requests, 1);
        proctally_summary_observe(sizes, static_cast<double>(reply.size()));
    }
}
