// What a back end for a device provides. It lives in a library of its own, which is opened on demand.
#pragma once

#include <ortolan/options.h>

#include "base/memory.h"
#include "graph/tasks.h"

namespace ortolan {

/// Puts work in a queue, and returns without waiting for it.
using Launch = std::function<void()>;

/// Does its work in order. One thread uses it at a time, and it outlives its launches.
class DeviceQueue {
 public:
  virtual ~DeviceQueue() = default;

  /// For the convolutions and attention that a device may decline.
  virtual bool has_kernel_for(const Task& task) const = 0;

  /// The task's views outlive the launch, which reads their `data` anew each time.
  virtual Launch prepare(Task task) = 0;

  /// One launch that stands for all that `launches` makes, on the same addresses. Each of those has run before.
  virtual Launch record(FunctionRef<void()> launches) = 0;

  /// Between dense tensors of one size, of which either may be on the host. That memory must last until finish().
  virtual void copy(void* to, Device to_device, const void* from, Device from_device, size_t bytes) = 0;

  /// Waits for all work, and throws if any has failed.
  virtual void finish() = 0;

  /// After an error: waits, and leaves the queue as good as new.
  virtual void abandon() noexcept = 0;
};

/// Any number of threads may use it.
class Accelerator {
 public:
  virtual ~Accelerator() = default;

  virtual Device device() const = 0;

  /// Aligned for any task. The memory may outlive this.
  virtual Memory allocate(size_t bytes) const = 0;

  /// As DeviceQueue::copy(), but it waits.
  virtual void copy(void* to, const void* from, size_t bytes) const = 0;

  /// For what the caller has put in the stream of its options.
  virtual void wait_for_caller() const = 0;

  virtual std::unique_ptr<DeviceQueue> new_queue() const = 0;
};

/// The one function that a back end's library exports, as "ortolan_open_accelerator". It throws unless it is of
/// `version`.
using OpenAccelerator = Accelerator*(const char* version, const Options& options);

}  // namespace ortolan
