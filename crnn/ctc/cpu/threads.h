// A parallel loop. It borrows torch's OpenMP pool where it can, because those threads keep spinning
// between operators and would compete with a second set.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <system_error>
#include <thread>
#include <vector>

#include "interface.h"

// Calls body(task, worker) once for each task, with worker < threads.count. `body` must not throw.
template <class Body>
void parallel_for(const Threads& threads, int64_t tasks, const Body& body) {
  struct Queue {
    const Body& body;
    const int64_t tasks;
    std::atomic<int64_t> next_task{0}, next_worker{0};

    static void drain(void* data) {
      Queue& queue = *static_cast<Queue*>(data);
      const int64_t worker = queue.next_worker++;
      for (int64_t task; (task = queue.next_task++) < queue.tasks;) queue.body(task, worker);
    }
  } queue{body, tasks};

  if (tasks > 1 && threads.count > 1 && threads.openmp_parallel) {
    // Always the full team: libgomp ends the threads that a smaller one leaves idle.
    threads.openmp_parallel(Queue::drain, &queue, static_cast<unsigned>(threads.count), 0);
    return;
  }
  std::vector<std::thread> others;
  others.reserve(threads.count);
  try {
    for (int64_t i = 1; i < std::min(threads.count, tasks); ++i) others.emplace_back(Queue::drain, &queue);
  } catch (const std::system_error&) {
    // The threads that did start share the work.
  }
  Queue::drain(&queue);
  for (std::thread& other : others) other.join();
}
