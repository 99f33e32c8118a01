// Threads that live for one call, so that nothing is left to hang in a forked child.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <thread>

#include "core/types.hpp"

namespace csdr {

class Team {
 public:
  // Runs on the calling thread with the steps finished since its last call. It may throw to
  // stop the work.
  using Poll = std::function<void(Index steps)>;
  // Each worker runs one task at a time, so `worker` can index scratch space.
  using Task = std::function<void(Index task, Index worker)>;

  Team(Index threads, Poll poll);

  Index size() const { return threads_; }

  // Tasks are handed out in order. A result must not depend on which worker ran its task.
  void parallel_for(Index count, const Task& task);

  // Long tasks call this often: it throws once the work has been stopped.
  void checkpoint();

  void finished(Index steps) { steps_ += steps; }
  void report() { poll_(steps_.exchange(0)); }

 private:
  using Clock = std::chrono::steady_clock;

  Index threads_;
  Poll poll_;
  std::thread::id caller_ = std::this_thread::get_id();
  Clock::time_point last_poll_ = Clock::now();
  std::atomic<Index> steps_{0};
  std::atomic<bool> stopped_{false};
};

}  // namespace csdr
