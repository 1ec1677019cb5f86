// What an entry point wraps around its work while calls are being measured.
#pragma once

#include <mpi.h>

#include <string>

#include "base/immovable.hpp"
#include "diag/profile/counters.hpp"
#include "diag/profile/measurement.hpp"
#include "mpi/comm/communicator.hpp"

namespace weft::api {

// The arguments that say what a call is about, not yet checked. The generator picks them by kind.
struct CallArguments {
  bool in_engine = false;  // Otherwise the engine may come or go during the call.
  bool polls = false;
  MPI_Comm comm = MPI_COMM_NULL;
  int peer = profile::Event::none;
  int tag = profile::Event::none;
  MPI_Count count = 0;
  MPI_Datatype type = MPI_DATATYPE_NULL;
};

// The communicator's name, or else its handle.
std::string label_of(const mpi::Communicator& comm);

class MeasuredCall : base::Immovable {
 public:
  MeasuredCall(profile::Call call, const CallArguments& call_arguments);

  // For a call that fills a buffer, and says in a status how far. Returns the status to pass on.
  MPI_Status* learn_from(MPI_Status* status);

  // Hands back the call's return code.
  int returns(int code);

 private:
  void look_up(const CallArguments& call_arguments);

  profile::Measurement measurement_;
  MPI_Status* status_ = nullptr;
  MPI_Status spare_status_{};
};

}  // namespace weft::api
