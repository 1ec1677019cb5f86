// A message that a matched probe has set aside for one particular receive.
#pragma once

#include <memory>

#include "base/block_pool.hpp"
#include "base/ref.hpp"
#include "mpi/comm/communicator.hpp"
#include "pml/match/unexpected_message.hpp"

namespace weft::mpi {

struct MatchedMessage : base::Pooled {
  base::Ref<Communicator> communicator;
  std::unique_ptr<pml::UnexpectedMessage> message;
};

}  // namespace weft::mpi
