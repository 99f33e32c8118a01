#include "core/parallel.hpp"

#include <algorithm>
#include <future>
#include <utility>

namespace csdr {
namespace {

constexpr std::chrono::milliseconds kPollInterval{50};

// Unwinds a worker after another one has failed.
struct Stopped {};

}  // namespace

Team::Team(Index threads, Poll poll)
    : threads_(std::max<Index>(threads, 1)), poll_(std::move(poll)) {}

void Team::checkpoint() {
  if (stopped_) throw Stopped{};
  if (std::this_thread::get_id() == caller_ && Clock::now() - last_poll_ >= kPollInterval) {
    report();
    last_poll_ = Clock::now();
  }
}

void Team::parallel_for(Index count, const Task& task) {
  std::atomic<Index> next{0};
  const auto guarded = [this](const auto& work) {
    try {
      work();
    } catch (const Stopped&) {
    } catch (...) {
      stopped_ = true;
      throw;
    }
  };
  const auto drain = [&](Index worker) {
    for (Index i = next++; i < count; i = next++) {
      checkpoint();
      task(i, worker);
    }
  };

  std::vector<std::future<void>> helpers;  // each one's destructor joins its thread
  guarded([&] {
    for (Index worker = 1; worker < std::min(threads_, count); ++worker) {
      helpers.push_back(
          std::async(std::launch::async, [&, worker] { guarded([&] { drain(worker); }); }));
    }
    drain(0);
    for (auto& helper : helpers) {
      while (helper.wait_for(kPollInterval) != std::future_status::ready) checkpoint();
    }
  });
  for (auto& helper : helpers) helper.get();
}

}  // namespace csdr
