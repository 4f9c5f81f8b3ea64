#pragma once

#include "base/leaf_mutex.h"
#include "runtime/context.h"

namespace ortolan {

/// A plan, with a context for each caller that is running it.
class Runner final : public Body {
 public:
  Runner(Graph graph, const Plan::Setting& setting) : plan_(std::move(graph), setting) {}

  const Plan& plan() const { return plan_; }
  const TensorInfo& output_info(size_t index) const override { return plan_.graph().outputs()[index]->info; }

  std::vector<Tensor> run(std::span<const Tensor* const> inputs, Threads threads) const override {
    return run(inputs, {}, threads, nullptr);
  }
  std::vector<Tensor> run(std::span<const Tensor* const> inputs, const Destinations& destinations, Threads threads,
                          const StepObserver& observer) const;

 private:
  std::unique_ptr<Context> borrow_context() const;
  void give_back(std::unique_ptr<Context> context) const;

  Plan plan_;
  mutable LeafMutex mutex_;
  mutable std::vector<std::unique_ptr<Context>> idle_contexts_;
};

}  // namespace ortolan
