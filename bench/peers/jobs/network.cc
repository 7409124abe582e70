// A whole network, run by the code of examples/classify.
#include <kiln/kiln.h>

extern "C" {
#include "network.h"
}

#include <algorithm>
#include <cstring>
#include <memory>
#include <stdexcept>

#include "job.h"
#include "pool.h"

namespace {

Job whole_network(const char* path, size_t threads, const float* picture, float* logits) {
  const auto pool = std::make_shared<Pool>(threads);
  const std::shared_ptr<network> net(new network{.threads = pool->threads()}, [](network* done) {
    network_free(done);
    delete done;
  });
  const char* problem = network_load(net.get(), path);
  if (problem) throw std::runtime_error(std::string(path) + ": " + problem);
  std::memcpy(net->buffers[0], picture, net->buffer_bytes[0]);
  return {[net] { network_run(net.get()); }, "",
          [=] { std::copy_n(net->logits, net->record.class_count, logits); },
          [pool] { pool->put_to_sleep(); }};
}

}  // namespace

extern "C" {

Job* kiln_network_job(const char* path, size_t threads, const float* picture, float* logits) {
  return new_job([=] { return whole_network(path, threads, picture, logits); });
}

// Does nothing more: `seconds` receives the time that planning and packing took.
Job* kiln_network_creation_job(const char* path, double* seconds) {
  network net = {};
  const char* problem = network_load(&net, path);
  *seconds = net.create_seconds;
  network_free(&net);
  if (problem) job_failure = std::string(path) + ": " + problem;
  return problem ? nullptr : new Job{[] {}};
}
}
