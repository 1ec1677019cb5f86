#include "coll/transfers.hpp"

namespace weft::coll {

Task<> run(Call call, Transfers transfers) {
  StagedTransfers staged_sends{call, transfers.sends, transfers.in_place};
  StagedTransfers staged_receives{call, transfers.receives, false};
  co_await staged_sends.copy_in();
  Batch batch{call};
  for (const Transfer& receive : transfers.receives) {
    batch.receive(receive.data, receive.peer);
  }
  for (const Transfer& send : transfers.sends) {
    batch.send(send.data, send.peer);
  }
  co_await batch.finish();
  co_await staged_receives.copy_out();
  call.throw_if_failed();
}

}  // namespace weft::coll
