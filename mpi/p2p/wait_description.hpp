// The words in which a hang report names communicators, sends and receives.
#pragma once

#include <string>

#include "diag/hang/wait_description.hpp"
#include "mpi/comm/communicator.hpp"
#include "mpi/p2p/point_to_point.hpp"
#include "pml/envelope.hpp"

namespace weft::mpi {

hang::WaitDescription describe_send_wait(Communicator& communicator, const MessageArgs& args);
hang::WaitDescription describe_receive_wait(Communicator& communicator, pml::Rank from,
                                            pml::Tag tag);

}  // namespace weft::mpi
