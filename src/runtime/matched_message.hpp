// A message that a matched probe has set aside for one particular receive.
#pragma once

#include <memory>

#include "base/block_pool.hpp"
#include "base/ref.hpp"
#include "pml/unexpected_message.hpp"
#include "runtime/communicator.hpp"

namespace weft::runtime {

struct MatchedMessage : base::Pooled {
  base::Ref<Communicator> communicator;
  std::unique_ptr<pml::UnexpectedMessage> message;
};

}  // namespace weft::runtime
