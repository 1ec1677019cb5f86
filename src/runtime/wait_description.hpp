// The words in which a hang report names communicators, sends and receives.
#pragma once

#include <string>

#include "hang/wait_description.hpp"
#include "pml/envelope.hpp"
#include "runtime/communicator.hpp"
#include "runtime/point_to_point.hpp"

namespace weft::runtime {

// Its name if it has one, and otherwise words that are the same on all its members.
std::string label_of(const Communicator& communicator, hang::CommunicatorId id);

hang::WaitDescription describe_send_wait(Communicator& communicator, const MessageArgs& args);
hang::WaitDescription describe_receive_wait(Communicator& communicator, pml::Rank from, pml::Tag tag);

}  // namespace weft::runtime
