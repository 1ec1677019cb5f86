// A request whose operation the program itself carries out.
#pragma once

#include <mpi.h>

#include <optional>

#include "base/async/engine_lock.hpp"
#include "base/async/external_wait.hpp"
#include "mpi/p2p/request.hpp"

namespace weft::mpi {

class GeneralizedRequest final : public Request {
 public:
  // Any of the functions may be null.
  struct Callbacks {
    MPI_Grequest_query_function* query;
    MPI_Grequest_free_function* free;
    MPI_Grequest_cancel_function* cancel;
    void* state;
  };

  GeneralizedRequest(base::EngineLock& lock, const Callbacks& callbacks)
      : Request{&outcome_, nullptr}, lock_{lock}, callbacks_{callbacks} {}

  void complete();

  // The failure of an earlier query was that call's own.
  void forget_failure();

  void report(MPI_Status* status) override;
  void retire() override;
  void cancel() override;
  hang::WaitDescription wait_description() const override { return {"a generalized request"}; }

  // Set when the program frees it early. Its handle then lasts until it is completed.
  bool freed = false;

 private:
  void begin() override {}

  base::EngineLock& lock_;
  Callbacks callbacks_;
  pml::Request outcome_;

  // Programs complete these from other threads and from signal handlers, whatever their level.
  std::optional<base::ExternalWait> pending_{base::ExternalWait::generalized_request};
};

}  // namespace weft::mpi
