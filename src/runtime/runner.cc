#include "runtime/runner.h"

#include "runtime/diagnosis.h"

namespace ortolan {

std::vector<Tensor> Runner::run(std::span<const Tensor* const> inputs, const Destinations& destinations,
                                Threads threads, const StepObserver& observer) const {
  std::unique_ptr<Context> context = borrow_context();
  try {
    std::vector<Tensor> outputs = context->run(inputs, destinations, threads, observer);
    give_back(std::move(context));
    return outputs;
  } catch (const Error& error) {
    give_back(std::move(context));
    if (error.kind() != ErrorKind::Stopped) check_as_written(plan_.graph(), plan_.written_nodes(), inputs);
    throw;
  }
}

std::unique_ptr<Context> Runner::borrow_context() const {
  std::unique_lock lock(mutex_);
  if (idle_contexts_.empty()) {
    lock.unlock();
    return std::make_unique<Context>(plan_);
  }
  std::unique_ptr<Context> context = std::move(idle_contexts_.back());
  idle_contexts_.pop_back();
  return context;
}

void Runner::give_back(std::unique_ptr<Context> context) const {
  const std::scoped_lock lock(mutex_);
  idle_contexts_.push_back(std::move(context));
}

}  // namespace ortolan
