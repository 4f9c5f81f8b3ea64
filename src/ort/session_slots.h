#pragma once

#include "ort/run_queue.h"
#include "ort/session.h"

/// A program may release it while its runs are queued, even from within their callbacks, so they share the session.
struct OrtSession {
  explicit OrtSession(std::shared_ptr<const ortolan::ort::Session> loaded)
      : session(std::move(loaded)), queue(std::make_shared<ortolan::ort::RunQueue>(std::max(model().threads(), 2))) {}

  const ortolan::Model& model() const { return session->model(); }

  std::shared_ptr<const ortolan::ort::Session> session;
  std::shared_ptr<ortolan::ort::RunQueue> queue;
};
